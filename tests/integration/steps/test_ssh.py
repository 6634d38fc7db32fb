import asyncio
import subprocess
import threading

import asyncssh
import pytest

from tests.unit.steps.harness import Bench, capture, step
from tests.waiting import wait_until


class Host:
    """An SSH server that runs commands in the shell. `hang` waits for a signal."""

    def __init__(self, folder):
        self.folder, self.signals = folder, []
        self.user_key = asyncssh.generate_private_key("ssh-ed25519")
        self.user_key.write_private_key(folder / "id")

    async def listen(self):
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            authorized_client_keys=asyncssh.import_authorized_keys(self.user_key.export_public_key().decode()),
            server_factory=lambda: Server(self),
        )

    def command(self, text, **config):
        login = {"Hostname": "127.0.0.1", "Port": self.port, "Username": "lab", "Certificate": str(self.folder / "id")}
        return step("Run.CliSsh", Command=text, **login | config)


class Server(asyncssh.SSHServer):
    def __init__(self, host):
        self.host = host

    def session_requested(self):
        return Session(self.host)


class Session(asyncssh.SSHServerSession):
    def __init__(self, host):
        self.host = host

    def connection_made(self, channel):
        self.channel = channel

    def exec_requested(self, command):
        self.command = command
        return True

    def session_started(self):
        if self.command == "hang":
            self.channel.write("hanging\n")
            return
        done = subprocess.run(["bash", "-c", self.command], cwd=self.host.folder, capture_output=True, text=True)
        self.channel.write(done.stdout)
        self.channel.write_stderr(done.stderr)
        self.channel.exit(done.returncode)

    def eof_received(self):
        return True

    def signal_received(self, signal):
        self.host.signals.append(signal)


@pytest.fixture
def host(tmp_path):
    host, loop = Host(tmp_path), asyncio.new_event_loop()
    listener = loop.run_until_complete(host.listen())
    host.port = listener.get_port()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield host
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    listener.close()
    loop.close()


def test_a_remote_command_gets_values_as_data(host, tmp_path):
    value = "'; touch x; \" $(touch x)"
    outcome = Bench(tmp_path, {"v": value}).run(host.command("echo @[Params.v] '@[Params.v]'"), capture("(.*)"))
    assert (outcome.verdict, outcome.published) == ("NotSet", {"found": f"{value} {value}"})
    assert not (tmp_path / "x").exists()


def test_a_remote_failure_is_a_soft_error_with_its_stderr(host, tmp_path):
    bench = Bench(tmp_path)
    outcome = bench.run(host.command("echo broken >&2; exit 4"))
    assert (outcome.verdict, outcome.aborted) == ("Error", False)
    assert "ERROR    Task_1: broken" in bench.log


def test_a_refused_login_is_an_error_and_a_missing_key_aborts(host, tmp_path):
    asyncssh.generate_private_key("ecdsa-sha2-nistp256").write_private_key(tmp_path / "other")
    bench = Bench(tmp_path)
    outcome = bench.run(*(host.command("true", Certificate=str(tmp_path / name)) for name in ("other", "absent")))
    assert ([verdict for _, verdict in outcome.steps], outcome.aborted) == (["Error", "Error"], True)
    assert "Permission denied" in bench.log


def test_a_host_key_is_pinned_once_and_a_changed_one_is_refused(host, tmp_path):
    bench = Bench(tmp_path)
    assert bench.run(host.command("true"), host.command("true")).verdict == "NotSet"
    [pin] = bench.job.known_hosts.read_text().splitlines()
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    bench.job.known_hosts.write_text(f"{pin.split()[0]} {other}")
    assert bench.run(host.command("touch x")).verdict == "Error"
    assert "has changed" in bench.log
    assert not (tmp_path / "x").exists()


def test_cancelling_signals_the_remote_command(host, tmp_path):
    assert Bench(tmp_path, cancel_at="hanging").run(host.command("hang")).verdict == "Cancel"
    wait_until(lambda: host.signals == ["TERM"])
