import pytest

from hfr_celery.steps import logbook, step_log
from tests.unit.steps.harness import Bench, say, step


def shell(command):
    return step("Run.CliExecute", Parameters=command, CWD="/")


def test_a_failure_inside_a_flow_is_reported_once_with_its_own_masked_last_lines(tmp_path):
    failures = []
    bench = Bench(tmp_path, {"token": "hunter2"}, on_failure=failures.append)
    bench.run(step("Flow.Sequence", say("before"), shell("seq 100; echo no @[Params.token]; exit 3"), say("after")))
    [failure] = failures
    assert (failure.label, failure.task, failure.verdict) == ("Task_1.Seq2", "Run.CliExecute", "Error")
    assert failure.log[-3:] == ["[CLI]100", "[CLI]no ***", "the command ended with exit code 3"]
    assert len(failure.log) == step_log.LAST_LINES


def test_a_step_that_judges_says_what_it_judged(tmp_path):
    failures = []
    judge = step("Run.UpgradeVerdict", Key="loss", Pattern="0$", VerdictOnNoMatch="Fail")
    Bench(tmp_path, on_failure=failures.append).run(step("Run.Publish", loss=3), judge)
    assert [failure.log for failure in failures] == [["'loss' is '3'"]]


@pytest.mark.parametrize(("module", "limit"), [(step_log, "MAX_STEP_LOG"), (logbook, "MAX_LOG")])
def test_the_final_error_is_logged_after_a_limit(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1000)
    bench = Bench(tmp_path)
    bench.run(shell("seq 100000; echo the cable is loose; exit 3"))
    assert "[CLI]50000\n" not in bench.log
    assert bench.log.index("[CLI]100000") < bench.log.index("[CLI]the cable is loose") < bench.log.index("exit code 3")


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[1;31mred\x1b[0m",
        "\x1b[2K\x1b[?25lred\x1b(B",
        "\x1b]8;;http://a\x07red\x1b]8;;\x1b\\",
        "r\x1b[med",
    ],
)
def test_colour_codes_are_left_out(tmp_path, text):
    bench = Bench(tmp_path)
    bench.run(say(text))
    assert bench.log.partition("Task_1: ")[2] == "red"
