"""What would otherwise go wrong in silence."""

import pytest

from hfr_celery.config.descriptor import Descriptor
from hfr_celery.config.document import parse_document
from hfr_celery.config.settings import Settings, default_settings
from hfr_celery.config.validation import validate
from hfr_celery.errors import InputError
from hfr_celery.planning.reading import read_batch
from hfr_celery.steps.checks import step_problems
from tests.unit.steps.harness import Bench, say, step


def warnings_of(folder, *steps):
    bench = Bench(folder, {"host": "a"})
    bench.run(step("Run.Publish", loss=100), *steps)
    return [line.partition(": ")[2] for line in bench.lines if " WARNING " in line]


@pytest.mark.parametrize(
    "asking",
    [
        step("Run.UpgradeVerdict", Key="Loss", VerdictOnMatch="Pass"),
        step("Run.UpgradeVerdict", Key="Loss", VerdictOnMissing="Fail"),
        step("Flow.Select", say("a"), Conditions=[{"Key": "Loss"}]),
        step("Flow.While", say("a"), Key="Loss"),
        step("Flow.Repeat", say("@[Loss]"), Times=3),
        say("@[Loss:0]"),
    ],
)
def test_a_missing_key_is_named_once_with_the_near_one(tmp_path, asking):
    assert warnings_of(tmp_path, asking) == ["there is no published value 'Loss'; the nearest one is 'loss'"]


def test_a_missing_parameter_and_an_unknown_group_are_named(tmp_path):
    assert warnings_of(tmp_path, say("@[Params.hots] @[rate] @[Param.host]"))[:2] == [
        "there is no parameter 'hots'; the nearest one is 'host'",
        "there is no published value 'rate'",
    ]


def test_a_key_that_may_well_be_missing_gets_no_warning(tmp_path):
    judge = step("Run.UpgradeVerdict", Key="error", VerdictOnMissing="Pass")
    assert not warnings_of(tmp_path, judge, say("@[loss2:0]"), step("Flow.While", say("a"), Key="done"))


def test_an_elcm_type_is_not_taken_for_a_typo():
    [(_, cause)] = step_problems(step("Run.HelmDeploy"))
    assert "an ELCM type that HFR does not provide" in cause
    assert "nearest" not in cause


@pytest.mark.parametrize("text", [b"Grafana: {Enabled: false}", b"Logging: {}", b"Tap: {EnsureAdbClosed: false}"])
def test_an_elcm_setting_is_not_taken_for_a_typo(text):
    with pytest.raises(InputError, match=r"is an ELCM setting that HFR does not provide; remove it$"):
        validate(Settings, parse_document(text, "app_conf.yaml"))


def test_a_plan_warns_of_a_descriptors_keys_that_ask_for_what_hfr_does_not_do():
    plan = b"descriptor: {Slice: video, NSs: [[a, b]], Remote: lab}\nworkflows: {perf: {runs: [{inputs: {node: a}}]}}"
    [warning] = read_batch(parse_document(plan, "plan.yaml"), default_settings(), None, {}).warnings
    assert "'Slice', 'NSs' and 'Remote' have no effect" in str(warning)
    assert not Descriptor.model_validate({"Slice": None, "NSs": [], "ExclusiveExecution": False}).warning()
