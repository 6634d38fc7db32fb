"""A plan, checked against its workflow's file."""

import textwrap

import pytest
import yaml
from click.testing import CliRunner

from hfr_celery.cli.check import check_command
from hfr_celery.config.document import parse_document
from hfr_celery.config.settings import default_settings
from hfr_celery.config.workflow_file import WorkflowFile
from hfr_celery.core.model import lab as layout
from hfr_celery.errors import InputError
from hfr_celery.github.client import WorkflowInfo
from hfr_celery.planning.online import check_workflows
from hfr_celery.planning.reading import read_batch
from hfr_celery.simulator import Workflow

TWO_RUNS = "inputs: {node: a, suite: [x, y]}"


def workflow(top="", job="", inputs="node: {}, suite: {}", title="t-${{ inputs.hfr_run_id }}"):
    declared = f"on: {{workflow_dispatch: {{inputs: {{{inputs}, hfr_run_id: {{}} }} }} }}"
    return f"run-name: {title}\n{declared}\n{top}\njobs:\n  test:\n    runs-on: lab\n{textwrap.indent(job, '    ')}\n"


class Files:
    """In place of a GitHub on which every workflow has this text."""

    def __init__(self, text):
        self.text = text

    def workflow(self, file):
        return WorkflowInfo(file)

    def file_content(self, path, ref):
        return self.text.encode()


def check(text, entry=TWO_RUNS, names=("perf",)):
    plan = "workflows:\n" + "".join(f"  {name}: {{runs: [{{{entry}}}]}}\n" for name in names)
    batch = read_batch(
        parse_document(plan.encode(), "plan.yaml"),
        default_settings(),
        layout.Lab(layout.Testbed(node, node, node, 22) for node in "ab"),
        {},
    )
    check_workflows(batch, Files(text))
    return batch


def told(findings):
    return "\n".join(map(str, findings))


@pytest.mark.parametrize("place", ["top", "job"])
@pytest.mark.parametrize(
    ("group", "is_refused"),
    [
        ("lab", True),
        ("{group: 'lab-${{ github.ref }}', cancel-in-progress: true}", True),
        ("{group: lab, cancel-in-progress: false}", True),
        ("{group: lab, queue: single}", True),
        ("lab-${{ inputs.node }}", True),
        ("${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}", True),
        ("${{ format('inputs.suite-{0}', vars.LAB) }}", True),
        ("{group: lab, queue: max}", False),
        ("lab-${{ inputs.suite }}", False),
        ("lab-${{ github.event.inputs['SUITE'] }}", False),
        ("lab-${{ inputs.hfr_run_id }}", False),
        ("${{ github.head_ref || github.run_id }}", False),
    ],
)
def test_a_concurrency_group_in_which_runs_cancel_each_other_is_refused(place, group, is_refused):
    faults = told(check(workflow(**{place: f"concurrency: {group}"})).faults)
    assert ("would cancel each other" in faults) if is_refused else not faults


def test_a_group_is_shared_by_repeats_and_across_workflows_but_not_by_one_run():
    one, by_suite = "inputs: {node: a, suite: x}", workflow("concurrency: ${{ inputs.suite }}")
    assert not check(by_suite, one).faults
    assert check(by_suite, one + ", params: {repeat: 2}").faults
    assert check(by_suite, one, names=("perf", "soak")).faults
    assert not check(workflow("concurrency: ${{ github.workflow }}"), one, names=("perf", "soak")).faults


@pytest.mark.parametrize(
    "job", ["concurrency: {group: a, queue: max}", "concurrency: a\nif: github.event_name == 'push'"]
)
def test_a_group_that_may_do_no_harm_is_a_warning(job):
    batch = check(workflow(job=job))
    assert not batch.faults
    assert "concurrency group 'a' of the job 'test'" in told(batch.warnings)


@pytest.mark.parametrize(
    ("job", "hours"),
    [("", 6), ("timeout-minutes: 480", 8), ("timeout-minutes: ${{ vars.LIMIT }}", None), ("uses: ./a.yml", None)],
)
def test_the_jobs_time_limit_is_noted_and_held_against_the_estimate(job, hours):
    batch = check(workflow(job=job), TWO_RUNS + ", params: {estimate: 420}")
    assert [route.time_limit for route in batch.routes.values()] == [hours and hours * 3600]
    assert told(batch.warnings).count("timeout-minutes") == (hours == 6)


@pytest.mark.parametrize(
    ("kind", "good", "bad"), [("boolean", "[True, FALSE, true]", "yes"), ("number", "[1, -2.5, 1e3]", "abc")]
)
def test_a_typed_input_takes_only_its_values(kind, good, bad):
    text = workflow(inputs=f"node: {{}}, it: {{type: {kind}}}")
    assert not check(text, f"inputs: {{node: a, it: {good}}}").faults
    assert f"does not allow '{bad}' for 'it'" in told(check(text, f"inputs: {{node: a, it: {bad}}}").faults)
    after_good_ones = good.replace("]", f", {bad}]")
    assert f"does not allow '{bad}'" in told(check(text, f"inputs: {{node: a, it: {after_good_ones}}}").faults)


@pytest.mark.parametrize("count", [23, 24])
def test_the_hfr_id_counts_toward_githubs_limit_on_inputs(count):
    declared, given = (", ".join(f"{key}: {value}" for key in ("node", *range(count))) for value in ("{}", "a"))
    faults = told(check(workflow(inputs=declared), f"inputs: {{{given}}}").faults)
    assert faults.count("GitHub allows 25") == (2 if count == 24 else 0)


@pytest.mark.parametrize("broken", ["name: [", "run-name: again"])
def test_a_workflow_that_does_not_parse_is_refused_with_its_line(broken):
    assert "does not parse, so GitHub cannot run it: perf.yml:" in told(check(workflow(broken)).faults)


@pytest.mark.parametrize(
    "title",
    ['"Soak: ${{ inputs.node }}"', "'[lab] \"é\" #1'", "${{ inputs.node || 'a' }}", ">\n  one\n  two", "''"],
)
def test_the_advised_run_name_can_be_pasted(title):
    (fault,) = check(workflow(title=title)).faults
    advised = fault.cause.splitlines()[-1].strip()
    assert not check(workflow(title=advised.removeprefix("run-name: "))).faults
    was = WorkflowFile.parse(workflow(title=title).encode(), "").run_name.strip()
    assert yaml.safe_load(advised)["run-name"].startswith(was)


def test_a_node_beside_the_inputs_picks_testbeds_and_is_not_sent():
    text = workflow(inputs="suite: {}")
    assert "write `node` beside `inputs`" in told(check(text).faults)
    batch = check(text, "node: [a, b], inputs: {suite: x}")
    assert not batch.faults
    assert [(run.spec.node, run.spec.inputs) for run in batch.runs] == [("a", {"suite": "x"}), ("b", {"suite": "x"})]
    assert "neither testbeds nor slots" in told(check(text, "node: c").faults)
    assert "given twice" in told(check(workflow(), f"node: a, {TWO_RUNS}").faults)
    assert "move it into `inputs`" in told(check(workflow(inputs="node: {required: true}"), "node: a").faults)


@pytest.fixture
def hfr_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(entries, *options, parameters="{name: 'ip4-{node}'}"):
        runs = "".join(f"    - inputs: {{node: 2n-icx, {entry}}}\n" for entry in entries)
        (tmp_path / "plan.yaml").write_text(f"workflows:\n  perf:\n    runs:\n{runs}    parameters: {parameters}\n")
        result = CliRunner().invoke(check_command, ["plan.yaml", *options])
        return (str(result.exception) if isinstance(result.exception, InputError) else result.stdout).splitlines()

    return run


def test_a_short_queue_shows_every_run_with_what_tells_it_apart(hfr_check):
    assert [line.split()[-1] for line in hfr_check(["cores: [1, 2, 4]"], "--offline")[1:4]] == [
        "cores=1",
        "cores=2",
        "cores=4",
    ]


def test_a_long_queue_and_a_repeated_fault_are_summarised(hfr_check):
    entries = [f"cores: {number}" for number in range(30)]
    assert " ".join(hfr_check(entries, "--offline")[1].split()) == "2n-icx 5 ip4-2n-icx 30 cores=0 | 1 | 2 and 27 more"
    assert sum("cores=" in line for line in hfr_check(entries, "--offline", "--all")) == 30
    wrong = ["a: '@[Params.no]'"] * 30
    (summary,) = hfr_check(wrong, "--offline")
    assert summary.startswith("plan.yaml:4: ")
    assert summary.endswith("(also on lines 5, 6, 7 and 26 more)")
    assert len(hfr_check(wrong, "--offline", "--all")) == 30


def test_a_master_that_the_plan_names_must_exist(make_lab, hfr_check):
    make_lab(workflows=[Workflow(refs=("main",), source=workflow())])
    assert hfr_check(["suite: a"])[-1] == "plan.yaml: 1 run on 1 node"
    assert hfr_check(["suite: a"], parameters="{ref: master}") == [
        "plan.yaml:5: GitHub knows no branch or tag 'master'; the default branch is 'main'"
    ]


def test_the_waivers_beside_the_plan_are_checked_too(hfr_check, tmp_path):
    (tmp_path / "waivers.yaml").write_text("- {test: link, reason: known}\n")
    assert hfr_check(["suite: a"], "--offline") == ["waivers.yaml:1: 'ticket' is missing"]
