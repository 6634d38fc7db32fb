import json
from pathlib import Path

import pytest

from hfr_celery.core.templating.expansion import descriptor_variables
from hfr_celery.steps import context, execution, logbook, patterns
from hfr_celery.steps.library import steps_in
from tests.unit.steps.harness import Bench, capture, say, step

VECTORS = Path(__file__).parent / "vectors"
RUNS = json.loads((VECTORS / "runs.json").read_text())
DIVIDE_BY_ZERO = {"Key": "x", "Expression": "1 / 0"}


@pytest.mark.parametrize("case", RUNS["cases"], ids=lambda case: "+".join(case["files"]))
def test_a_vector_runs_as_labelled(tmp_path, case):
    descriptor = RUNS["context"]["descriptor"]
    params = descriptor["Parameters"]
    variables = descriptor_variables(descriptor["Application"], descriptor["ReservationTime"], params)
    outcome = Bench(tmp_path, params, variables=variables).run(*steps_in(VECTORS / name for name in case["files"]))
    messages = iter(outcome.messages)
    for expected in case["messages"]:
        group = expected["any_order"] if isinstance(expected, dict) else [expected]
        assert sorted(next(messages) for _ in group) == sorted(group)
    assert (list(messages), outcome.verdict) == ([], case["verdict"])


def test_the_outcome_lists_the_top_level_steps_that_ran(tmp_path):
    first = say("hello").model_copy(update={"label": "Greeting"})
    outcome = Bench(tmp_path).run(first, step("Run.Evaluate", **DIVIDE_BY_ZERO), say("not reached"))
    assert outcome.steps == [("Greeting", "NotSet"), ("Task_2", "Error")]
    assert outcome.aborted


def test_an_error_takes_the_global_verdict_unless_the_step_has_its_own(tmp_path):
    bench = Bench(tmp_path, settings={"VerdictOnError": "Inconclusive"})
    outcome = bench.run(step("Run.Delay", Time=-1), step("Flow.Repeat", say("x"), Times="@[n]", VerdictOnError="Fail"))
    assert [verdict for _, verdict in outcome.steps] == ["Inconclusive", "Fail"]
    assert "'Times' should be a whole number" in bench.log


@pytest.mark.parametrize(
    ("faulty", "aborts"),
    [
        (step("Run.Delay", Time="1.5"), False),
        (step("Run.UpgradeVerdict", Key="k", VerdictOnMatch="Passed"), False),
        (say("x", Severity="LOUD"), True),
        (step("Run.PublishFromPreviousTaskLog", Pattern="("), True),
        (capture("no group"), True),
        (step("Run.PublishFromFile", Path="/no/such/file", Pattern="x"), True),
    ],
)
def test_only_an_abort_ends_the_run(tmp_path, faulty, aborts):
    outcome = Bench(tmp_path).run(faulty, say("next"))
    assert (outcome.verdict, outcome.aborted, outcome.messages) == ("Error", aborts, [] if aborts else ["next"])


def test_published_values_keep_their_types_and_stay_apart_from_the_variables(tmp_path):
    publish = step("Run.Publish", ExecutionId=7, ports=[80, "@[seed]"], none=None, NoStop=True, own="@[none:unseen]")
    outcome = Bench(tmp_path, published={"seed": 1}).run(publish, say("@{ExecutionId}"))
    assert outcome.published == {"seed": 1, "ExecutionId": 7, "ports": [80, "1"], "none": None, "own": "unseen"}
    assert type(outcome.published["own"]) is str
    assert outcome.messages == ["42"]


def test_expanded_text_is_converted_to_each_parameter_type(tmp_path):
    loop = step("Flow.While", say("@{Iter1}"), Evaluate=True, Negate="@[Params.no]", MaxIterations="@[Params.n]")
    assert Bench(tmp_path, {"n": 2, "no": False}).run(loop).messages == ["1", "2"]


def test_a_condition_must_be_the_boolean_true(tmp_path):
    assert Bench(tmp_path).run(step("Flow.Select", say("x"), Conditions=[{"Evaluate": "1"}])).messages == []


def test_a_nested_flow_inherits_the_variables_that_it_does_not_define(tmp_path):
    flow = step("Flow.Parallel", step("Flow.Repeat", say("@{Branch}/@{Iter0}"), Times=1))
    assert Bench(tmp_path, variables={"Iter0": 9}).run(flow, say("@{Iter0}")).messages == ["0/0", "9"]


def test_a_parallel_branch_can_wait_for_a_value_from_inside_another(tmp_path):
    waiting = step("Flow.While", step("Run.Publish"), Key="ready", Negate=True)
    flow = step("Flow.Parallel", waiting, step("Flow.Sequence", step("Run.Publish", ready=1)))
    assert Bench(tmp_path).run(flow).published == {"ready": 1}


def test_the_log_of_a_flow_holds_its_childrens_lines_by_label(tmp_path):
    flow = step("Flow.Repeat", step("Flow.Sequence", say("a\nb")), Times=2)
    assert Bench(tmp_path).run(flow, capture("(.*)")).published == {"found": "It1Seq1||Seq1||b"}


def test_the_last_matching_line_of_a_file_wins_and_group_zero_is_all_of_it(tmp_path):
    (tmp_path / "report").write_bytes(b"\xef\xbb\xbfrate=1 x\r\n\xff\r\nrate=2 y\r\n no rate=3\r\n")
    read = step("Run.PublishFromFile", Path=str(tmp_path / "report"), Pattern=r"rate=(\d)", Keys=[[0, "l"], [1, "r"]])
    assert Bench(tmp_path).run(read).published == {"l": "rate=2 y", "r": "2"}


def test_an_unknown_variable_and_a_failing_condition_are_warned_of(tmp_path):
    bench = Bench(tmp_path)
    bench.run(step("Flow.Repeat", say("@{ExperimentId}"), Times=3), step("Flow.While", say("x"), Evaluate="1 / 0"))
    warnings = [line for line in bench.lines if "WARNING" in line]
    assert len(warnings) == 2
    assert "@{ExperimentId} is not a variable" in warnings[0]
    assert "division by zero" in warnings[1]


def test_cancelling_skips_all_but_the_steps_with_no_stop(tmp_path):
    outcome = Bench(tmp_path, cancel_at="waiting").run(
        step("Run.Delay", Time=3600),
        say("skipped"),
        step("Flow.Sequence", say("skipped with its flow", NoStop=True)),
        step("Flow.Sequence", say("skipped in its flow"), say("nested", NoStop=True), NoStop=True),
        say("top", NoStop="true"),
    )
    assert (outcome.verdict, outcome.messages) == ("Cancel", ["nested", "top"])


@pytest.mark.parametrize(("first", "verdict"), [(say("fine"), "Cancel"), (step("Run.Delay", Time=-1), "Error")])
def test_cancelling_in_the_last_step_gives_at_least_cancel(tmp_path, first, verdict):
    assert Bench(tmp_path, cancel_at="last").run(first, say("last")).verdict == verdict


@pytest.mark.parametrize(
    "loop",
    [
        step("Flow.While", say("pass"), Evaluate="True"),
        step("Flow.While", say("pass"), Evaluate="True", NoStop=True),
        step("Flow.While", say("pass", NoStop=True), Evaluate="True"),
        step("Flow.Repeat", say("pass"), Times=10**12),
    ],
)
def test_cancelling_leaves_an_endless_loop(tmp_path, loop):
    assert Bench(tmp_path, cancel_at="pass").run(loop).messages == ["pass"]


def test_a_delay_with_no_stop_outlasts_a_cancellation(tmp_path):
    outcome = Bench(tmp_path, cancel_at="waiting").run(step("Run.Delay", Time=0, NoStop=True))
    assert outcome.steps == [("Task_1", "NotSet")]


def test_a_kill_skips_even_the_steps_with_no_stop(tmp_path):
    bench = Bench(tmp_path)
    bench.job.cancel.set()
    bench.job.kill.set()
    assert bench.run(say("x", NoStop=True)).steps == []


def test_secrets_reach_neither_the_log_nor_the_messages(tmp_path):
    bench = Bench(tmp_path, {"db_password": "hunter2"}, secrets=["given-by-caller"])
    outcome = bench.run(
        step("Run.Dummy", Headers={"Authorization": "Bearer s3cr3t"}),
        step("Run.Evaluate", Key="token", Expression="'made' + '-here'"),
        say("@[Params.db_password] @[token] given-by-caller"),
    )
    assert outcome.messages == ["*** *** ***"]
    assert not [secret for secret in ("hunter2", "s3cr3t", "made-here", "given-by-caller") if secret in bench.log]


def test_a_loop_that_doubles_a_value_hits_a_limit(tmp_path):
    bench = Bench(tmp_path)
    outcome = bench.run(step("Flow.Repeat", step("Run.Publish", x="@[x:a]@[x:a]"), Times=40))
    assert (outcome.verdict, len(outcome.published["x"])) == ("Error", context.MAX_VALUE)


def test_a_long_loop_keeps_a_bounded_log_and_bounded_messages(tmp_path, monkeypatch):
    for module, limit in ((logbook, "MAX_LOG"), (logbook, "MAX_TRANSCRIPT"), (execution, "MAX_MESSAGES")):
        monkeypatch.setattr(module, limit, 1000)
    bench = Bench(tmp_path)
    outcome = bench.run(step("Flow.Repeat", say("@{Iter1}"), Times=500), capture(r".*\|(\d+)"))
    assert len(outcome.messages) < 20
    assert len(bench.lines) < 40
    assert outcome.published == {"found": "500"}


def test_a_catastrophic_pattern_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.05)
    bench = Bench(tmp_path)
    assert bench.run(say("a" * 100 + "b"), capture("(a|aa)+$")).aborted
    assert "make it simpler" in bench.log
