"""Nothing that a command starts outlives its steps, on this host or, through a real OpenSSH, on another."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from hfr_celery.steps.lease import Lease
from tests.unit.steps.harness import Bench, capture, is_gone, say, step
from tests.waiting import wait_until

DAEMON = "setsid sh -c 'trap \"\" TERM; echo pid=$$; exec sleep 600 >/dev/null 2>&1' </dev/null"
PID = r".*pid=(\d+)"


def over_ssh(sshd):
    login = {"Hostname": sshd.host, "Port": sshd.port, "Username": sshd.username, "Certificate": str(sshd.key_file)}
    return lambda text, **config: step("Run.CliSsh", Command=text, **login, **config)


@pytest.fixture(params=["here", "ssh"])
def command(request, make_sshd):
    if request.param == "ssh":
        return over_ssh(make_sshd())
    return lambda text, **config: step("Run.CliExecute", Parameters=text, CWD="/", **config)


def pids_in(bench):
    return [line.rpartition("pid=")[2] for line in bench.lines if "pid=" in line]


def test_a_cancelled_command_has_ended_when_its_step_does(command, tmp_path):
    bench = Bench(tmp_path, cancel_at="all begun", lease=Lease(grace=0.2))
    outcome = bench.run(command(f"({DAEMON} &) | cat; sleep 600 & echo pid=$!; echo pid=$$ >&1; echo all begun; wait"))
    assert outcome.verdict == "Cancel"
    assert len(pids_in(bench)) == 3
    wait_until(lambda: all(map(is_gone, pids_in(bench))))


def test_a_daemon_serves_later_steps_and_ends_with_the_last(command, tmp_path):
    bench = Bench(tmp_path, lease=Lease(grace=0.2))
    outcome = bench.run(command(f"({DAEMON} &) | cat"), capture(PID), command("kill -0 @[found]"))
    assert outcome.verdict == "NotSet"
    wait_until(lambda: is_gone(outcome.published["found"]))


def test_a_step_does_not_wait_for_a_supervisor_that_has_nothing_left_to_watch(make_sshd, tmp_path, monkeypatch):
    monkeypatch.setattr("hfr_celery.steps.supervisor._ANSWER_SECONDS", 600)
    assert Bench(tmp_path).run(over_ssh(make_sshd())("true")).verdict == "NotSet"


def test_a_daemon_on_this_host_ends_even_without_its_environment(tmp_path):
    daemon = step("Run.CliExecute", Parameters=f"(env -i {DAEMON} &) | cat", CWD="/")
    assert is_gone(Bench(tmp_path, lease=Lease(grace=0.2)).run(daemon, capture(PID)).published["found"])


class StuckLease(Lease):
    """As a frozen worker has it: only those who watch over its commands see that time passes."""

    has_lapsed = property(lambda self: self.was_given_up)
    was_given_up = False

    def give_up(self):
        self.was_given_up = True


def test_a_command_is_ended_when_the_lease_lapses_without_the_workers_help(command, tmp_path):
    bench = Bench(tmp_path, lease=StuckLease(grace=0.2))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench.run, command("echo pid=$$; sleep 600"), say("clean up", NoStop=True))
        [pid] = wait_until(lambda: pids_in(bench))
        bench.job.lease.until = time.monotonic()
        outcome = running.result()
    assert (outcome.verdict, outcome.messages) == ("Cancel", [])
    assert "lease has lapsed" in bench.log
    assert is_gone(pid)


def test_a_lapsed_lease_ends_a_delay_and_cannot_be_renewed(tmp_path):
    lease = Lease(time.monotonic() + 0.05)
    assert Bench(tmp_path, lease=lease).run(step("Run.Delay", Time=600, NoStop=True)).verdict == "Cancel"
    lease.extend(time.monotonic() + 600)
    assert lease.has_lapsed


def test_values_are_in_no_process_list(command, tmp_path):
    bench = Bench(tmp_path, {"word": f"{tmp_path.name}-unseen"})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench.run, command("echo pid=$$ @[Params.word]; sleep 600; true"))
        wait_until(lambda: pids_in(bench))
        arguments = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                arguments += [*process.cmdline(), *process.environ().values()]
        bench.job.cancel.set()
        running.result()
    assert "-unseen" in bench.log
    assert [text for text in arguments if "cat" in text]
    assert not [text for text in arguments if "-unseen" in text]


@pytest.mark.parametrize("shell", ["tcsh", "fish"])
def test_a_command_gets_its_values_and_is_ended_under_any_login_shell(make_sshd, tmp_path, shell):
    bench = Bench(tmp_path, {"v": "a 'b'"}, cancel_at="pid=")
    assert bench.run(over_ssh(make_sshd(shell=shell))("echo @[Params.v] pid=$$; sleep 600")).verdict == "Cancel"
    assert "a 'b' pid=" in bench.log
    wait_until(lambda: is_gone(pids_in(bench)[0]))


@pytest.mark.parametrize("options", [{"MaxSessions": 1}, {"ForceCommand": 'echo "did $SSH_ORIGINAL_COMMAND"'}])
def test_a_host_that_cannot_supervise_still_gets_the_command_as_it_is_written(make_sshd, tmp_path, options):
    bench = Bench(tmp_path)
    assert bench.run(over_ssh(make_sshd(**options))("echo version"), capture(".*(version)$")).published
    assert "cannot be sure to end" in bench.log


def test_an_unsupervised_command_may_leave_a_service_running(make_sshd, tmp_path):
    outcome = Bench(tmp_path).run(over_ssh(make_sshd())(f"({DAEMON} &) | cat", Supervise=False), capture(PID))
    assert not is_gone(outcome.published["found"])
    psutil.Process(int(outcome.published["found"])).kill()


def test_the_forced_command_of_a_key_runs_once(make_sshd, tmp_path):
    sshd, calls = make_sshd(), tmp_path / "calls"
    keys = sshd.folder / "authorized_keys"
    keys.write_text(f'command="echo $SSH_ORIGINAL_COMMAND >>{calls}" {keys.read_text()}')
    assert Bench(tmp_path).run(over_ssh(sshd)("power-cycle")).verdict == "NotSet"
    assert calls.read_text() == "power-cycle\n"
