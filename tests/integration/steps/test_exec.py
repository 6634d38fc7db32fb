import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hfr_celery.cli.execute import exec_command
from hfr_celery.errors import InputError
from tests.unit.steps.harness import is_gone
from tests.waiting import wait_until

EXAMPLES = Path(__file__).parents[3] / "examples"
PING = EXAMPLES / "testcases" / "ping.yml"
LONG = """\
Version: 2
Name: long
Sequence:
  - {Order: 1, Task: Run.CliExecute, Config: {CWD: ., Parameters: "echo $$; exec sleep 600"}}
  - {Order: 2, Task: Run.Message, Config: {Message: "@{TempFolder}", NoStop: True}}
"""


@pytest.fixture(autouse=True)
def _no_configuration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PATH_CONFIG", "HFR_STATE_DIR"):
        monkeypatch.delenv(name, raising=False)


def hfr_exec(*arguments):
    return CliRunner().invoke(exec_command, list(map(str, arguments)), catch_exceptions=False)


def test_json_is_alone_on_stdout_and_nothing_is_left_behind(tmp_path):
    result = hfr_exec(PING, "--json")
    assert json.loads(result.stdout) == {"verdict": "Pass", "messages": ["192.0.2.1 answers in 12.5 ms"]}
    assert (result.exit_code, list(tmp_path.iterdir())) == (0, [])
    assert "[CLI]" in result.stderr


def test_a_param_overrides_the_descriptor_and_a_fail_exits_with_one():
    result = hfr_exec(PING, "--descriptor", EXAMPLES / "descriptor.json", "--param", "max_rtt=10")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "Verdict: Fail")


def test_a_descriptor_alone_runs_its_test_cases_and_the_gathered_files_are_kept(tmp_path):
    (tmp_path / "app_conf.yaml").write_text(f"dir_testcases: {PING.parent}")
    result = hfr_exec("--descriptor", EXAMPLES / "descriptor.json")
    gathered, verdict = result.stdout.splitlines()[-2:]
    assert (result.exit_code, verdict) == (0, "Verdict: Pass")
    assert Path(gathered.removeprefix("Gathered: ")).is_file()


@pytest.mark.parametrize(("arguments", "cause"), [([], "nothing to run"), ([PING, "absent.yml"], "cannot be read")])
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        hfr_exec(*arguments)


@pytest.fixture
def long_run(tmp_path):
    (tmp_path / "long.yml").write_text(LONG)
    command = [sys.executable, "-m", "hfr_celery", "exec", "long.yml", "--json"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        yield run, run.stderr.readline().partition("[CLI]")[2]
        run.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_a_cancellation_request(long_run, number):
    run, child = long_run
    run.send_signal(number)
    report = json.loads(run.communicate()[0])
    assert (run.returncode, report["verdict"]) == (1, "Cancel")
    assert not Path(report["messages"][0]).exists()
    assert is_gone(child)


def test_no_command_survives_a_killed_run(long_run):
    run, child = long_run
    assert not is_gone(child)
    run.kill()
    wait_until(lambda: is_gone(child))


def test_text_that_the_locale_cannot_show_fails_no_step(make_site):
    site = make_site([])
    site.variables |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    file = site.testcase("greet", {"Task": "Run.Message", "Config": {"Message": "Zoë"}})
    assert "Zo\\xeb" in site.hfr("exec", file).stdout


def test_steps_go_on_when_nobody_reads_their_log(make_site):
    site = make_site([])
    touch = {"Task": "Run.CliExecute", "Config": {"CWD": ".", "Parameters": "touch cleaned"}}
    file = site.testcase("tidy", {"Task": "Run.Message", "Config": {"Message": "hello"}}, touch)
    assert site.exit_code_unread("exec", file) == 0
    assert (site.folder / "cleaned").exists()
