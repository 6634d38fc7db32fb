import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hfr_celery.result_files.limits import Allowance
from hfr_celery.result_files.robot_report import read_report
from hfr_celery.steps.lease import Lease
from hfr_celery.steps.output import CHUNK, MAX_LINE
from hfr_celery.steps.types import tap
from tests.unit.steps.harness import Bench, capture, is_gone, say, step
from tests.waiting import wait_until

ROBOT = str(Path(sys.executable).with_name("robot"))
SUITE = "*** Test Cases ***\nBand\n    Should Be Equal    ${BAND}    n78; $(x)\n"


def shell(command, **config):
    return step("Run.CliExecute", Parameters=command, CWD="@{TempFolder}", **config)


def entries(archive):
    with zipfile.ZipFile(archive) as file:
        return sorted(file.namelist())


def test_both_streams_are_logged_and_a_failure_is_a_soft_error(tmp_path):
    bench = Bench(tmp_path)
    outcome = bench.run(shell("echo out; printf 'err \\377' >&2; exit 3"), capture(r"\[CLI\](.*)"))
    assert (outcome.verdict, outcome.published) == ("Error", {"found": "err \ufffd"})
    assert "[CLI]out" in bench.log
    assert "exit code 3" in bench.log


def test_a_pattern_sees_the_output_and_not_the_command(tmp_path):
    assert Bench(tmp_path).run(shell("true FAILED"), capture(".*(FAILED)", VerdictOnMatch="Fail")).verdict == "NotSet"


def test_a_list_is_run_without_a_shell(tmp_path):
    outcome = Bench(tmp_path, {"v": "a; b"}).run(shell(["echo", "$HOME", "@[Params.v]", 1]), capture("(.*)"))
    assert outcome.published == {"found": "[CLI]$HOME a; b 1"}


def test_a_missing_folder_aborts(tmp_path):
    bench = Bench(tmp_path)
    assert bench.run(step("Run.CliExecute", Parameters="true", CWD="/no/such/folder")).aborted
    assert "/no/such/folder" in bench.log


def test_a_command_does_not_inherit_hfrs_secrets(tmp_path, monkeypatch):
    names = ["GITHUB_PAT", "GITHUB_PAT_FILE", "HFR_REDIS_URL", "HFR_API_TOKEN", "CELERY_BROKER_URL", "LAB_TOKEN"]
    for name in names:
        monkeypatch.setenv(name, f"value of {name}.")
    bench = Bench(tmp_path)
    bench.run(shell("env"))
    assert [name for name in names if f"[CLI]{name}=" in bench.log] == ["LAB_TOKEN"]


def test_cancelling_stops_a_command_and_its_children_even_if_they_resist(tmp_path):
    outcome = Bench(tmp_path, cancel_at="[CLI]", lease=Lease(grace=0.1)).run(
        shell("trap '' TERM; sleep 600 & echo $! | tee pid; wait")
    )
    assert outcome.verdict == "Cancel"
    wait_until(lambda: is_gone((tmp_path / "temp" / "pid").read_text()))


def test_a_command_with_no_stop_runs_to_its_end(tmp_path):
    bench = Bench(tmp_path, cancel_at="[CLI]begun")
    bench.run(shell("echo begun; sleep 0.2; echo ended", NoStop=True))
    assert "[CLI]ended" in bench.log


def test_a_background_process_serves_later_steps_and_ends_with_the_run(tmp_path):
    outcome = Bench(tmp_path).run(shell("sleep 600 & echo $!"), capture(r"\[CLI\](\d+)"), shell("kill -0 @[found]"))
    assert outcome.verdict == "NotSet"
    wait_until(lambda: is_gone(outcome.published["found"]))


def test_endless_output_is_cut_in_the_log_and_can_be_cancelled(tmp_path):
    bench = Bench(tmp_path, cancel_at="the rest is left out")
    assert bench.run(shell("yes $(printf %0200d 0)")).verdict == "Cancel"
    assert len(bench.log) < 12 * 2**20


def test_an_endless_line_is_cut_and_the_end_of_the_output_is_still_searched(tmp_path):
    bench = Bench(tmp_path)
    outcome = bench.run(shell("head -c 20000000 /dev/zero; echo; echo rate=7"), capture(r"\[CLI\]rate=(\d)"))
    assert outcome.published == {"found": "7"}
    assert max(map(len, bench.lines)) < MAX_LINE + 2 * CHUNK


def test_an_archive_names_its_entries_from_their_common_folder_and_is_gathered(tmp_path):
    compress = step(
        "Run.CompressFiles",
        Files=["@{TempFolder}/ab1.txt", "@{TempFolder}/ab2.txt"],
        Folders="@{TempFolder}/logs",
        Output="@{TempFolder}/logs/all.zip",
    )
    outcome = Bench(tmp_path).run(shell("mkdir -p logs/a; touch ab1.txt ab2.txt logs/a/b"), compress, compress)
    assert outcome.files == [tmp_path / "results" / "all.zip", tmp_path / "results" / "all-2.zip"]
    assert entries(outcome.files[1]) == ["ab1.txt", "ab2.txt", "logs/a/b"]


@pytest.mark.parametrize("config", [{"Output": "/no/such/a.zip"}, {"Output": "@{TempFolder}/a", "Files": ["/no/such"]}])
def test_an_archive_that_cannot_be_written_is_a_soft_error(tmp_path, config):
    outcome = Bench(tmp_path).run(step("Run.CompressFiles", **config), say("next"))
    assert (outcome.verdict, outcome.messages, outcome.files) == ("Error", ["next"], [])


def robot(folder, paths="suite.robot", **config):
    (folder / "suite.robot").write_text(SUITE)
    return step("Run.RobotFramework", Executable=ROBOT, Paths=paths, CWD=str(folder), **config)


def test_robot_framework_gets_its_variables_and_its_reports_are_gathered(tmp_path):
    suite = robot(tmp_path, Variables={"BAND": "@[Params.band]"}, Identifier="radio")
    outcome = Bench(tmp_path, {"band": "n78; $(x)"}).run(suite)
    assert (outcome.verdict, [file.name for file in outcome.files]) == ("Pass", ["radio.zip"])
    assert entries(outcome.files[0]) == ["log.html", "output.xml", "report.html", "xunit.xml"]


def test_gathered_reports_hold_no_secret_and_can_still_be_read(tmp_path):
    suite = robot(tmp_path, Variables={"BAND": "@[Params.token]" + " and so on" * 30})
    [archive] = Bench(tmp_path, {"token": "hush<&>hush"}).run(suite).files
    with zipfile.ZipFile(archive) as reports:
        assert [name for name in reports.namelist() if b"hush" in reports.read(name)] == []
        assert ElementTree.fromstring(reports.read("output.xml")).findtext(".//test/status").startswith("*** and so")
        [case] = read_report([reports.read("report.html")], Allowance(str))
    assert case.message.startswith("*** and so on")


def test_robot_framework_is_judged_without_gathering_and_never_by_an_old_report(tmp_path):
    outcome = Bench(tmp_path).run(
        robot(tmp_path, GatherResults=False), robot(tmp_path, ["absent.robot"], GatherResults=False)
    )
    assert ([verdict for _, verdict in outcome.steps], outcome.aborted, outcome.files) == (["Fail", "Error"], True, [])


def stand_in_for_tap(folder, body):
    (folder / "tap").write_text(f"#!/bin/sh\n{body}\n")
    (folder / "tap").chmod(0o755)
    return {"Tap": {"Enabled": True, "Folder": str(folder), "Exe": "tap", "Results": str(folder / "Results")}}


@pytest.mark.parametrize(("code", "verdict"), [(0, "Pass"), (20, "Inconclusive"), (30, "Fail"), (50, "Error")])
def test_the_exit_code_of_tap_is_its_verdict(tmp_path, code, verdict):
    bench = Bench(tmp_path, settings=stand_in_for_tap(tmp_path, f"exit {code}"))
    assert bench.run(step("Run.TapExecute", TestPlan="a.TapPlan", GatherResults=True)).verdict == verdict


def test_tap_gets_its_externals_and_its_levels_and_results_are_kept(tmp_path):
    body = (
        "printf '<%s>' \"$@\"; echo; echo '12:00 : Plan : Warning : weak'; mkdir -p Results/42; touch Results/42/a.csv"
    )
    bench = Bench(tmp_path, settings=stand_in_for_tap(tmp_path, body))
    outcome = bench.run(step("Run.TapExecute", TestPlan="a b", Externals={"id": "@{ExecutionId}"}, GatherResults=True))
    assert "[TAP]<run><-v><-e><id=42><a b>" in bench.log
    assert "WARNING  Task_1: [TAP]12:00" in bench.log
    assert entries(outcome.files[0]) == ["a.csv"]


def test_tap_is_ended_when_it_hangs_after_shutting_down(tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "CLOSING_SECONDS", 0.1)
    bench = Bench(tmp_path, settings=stand_in_for_tap(tmp_path, "echo 'Resource \"Log\" closed.'; sleep 600"))
    assert bench.run(step("Run.TapExecute", TestPlan="a")).verdict == "Inconclusive"


def test_tap_being_off_is_a_soft_error(tmp_path):
    outcome = Bench(tmp_path).run(step("Run.TapExecute", TestPlan="a"), say("@{TapFolder}"))
    assert (outcome.verdict, outcome.messages) == ("Error", ["C:/Program Files/OpenTAP"])
