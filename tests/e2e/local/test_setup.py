"""What editors and shells are given."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from hfr_celery.cli.app import hfr
from hfr_celery.config.schemas import schema_of
from tests.sites import entry, plan

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("settings", "hfr_celery/*/app_conf.yaml"),
        ("plan", "hfr_celery/*/run_conf.yaml"),
        ("topology", "hfr_celery/starter/topologies/*"),
        ("testcase", "hfr_celery/*/testcases/*"),
        ("testcase", "examples/testcases/*"),
        ("descriptor", "examples/descriptor.json"),
    ],
)
def test_the_schemas_accept_the_files_that_hfr_ships(kind, pattern):
    files = list(ROOT.glob(pattern))
    assert files
    for file in files:
        jsonschema.validate(yaml.safe_load(file.read_text()), schema_of(kind))


@pytest.mark.parametrize("faulty", [plan(entry(prio=10)), plan(entry(parms={})), {"workflow": {}}])
def test_the_plans_schema_refuses_what_hfr_refuses(faulty):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(faulty, schema_of("plan"))


def test_a_schema_describes_its_keys_with_inherited_and_renamed_ones():
    assert schema_of("plan")["$defs"]["RunEntry"]["properties"]["needs"]["description"].startswith("Its runs start")
    assert schema_of("descriptor")["properties"]["Parameters"]["description"]


def test_the_shell_completes_commands(make_site):
    site = make_site([])
    assert "_HFR_COMPLETE" in site.hfr("completion", "bash").stdout
    site.variables |= {"_HFR_COMPLETE": "bash_complete", "COMP_WORDS": "hfr testbed h", "COMP_CWORD": "2"}
    assert site.hfr().stdout == "plain,hold\n"


@pytest.mark.parametrize("name", hfr.list_commands(None))
def test_every_commands_help_has_an_example(name):
    assert f"hfr {name}" in hfr.get_command(None, name).help.partition("Examples:")[2]
