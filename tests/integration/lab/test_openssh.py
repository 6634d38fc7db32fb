"""The watcher and Run.CliSsh against a real OpenSSH server."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import asyncssh
import pytest

from hfr_celery.core.model.machines import Problem
from hfr_celery.service.commands import holding, testbed_control
from hfr_celery.service.queries import testbeds
from hfr_celery.ssh import known_hosts
from hfr_celery.testbeds import link
from tests.sshd import write_key
from tests.unit.steps.harness import Bench, step
from tests.waiting import wait_until


def views(engine):
    return testbeds.testbed_views(engine.store)


def all_available(engine, count=1):
    wait_until(lambda: [view.status for view in views(engine)] == ["available"] * count)


def problem(engine):
    return wait_until(lambda: [view.problem for view in views(engine) if view.problem_kind is Problem.UNREACHABLE])[0]


def without_key(sshd):
    return {key: value for key, value in sshd.login.items() if key != "priv_key"}


def known_line(sshd, key):
    return f"[{sshd.host}]:{sshd.port} {key.export_public_key().decode()}"


def ssh_step(sshd, **config):
    login = {"Hostname": sshd.host, "Port": sshd.port, "Username": sshd.username, "Certificate": str(sshd.key_file)}
    return step("Run.CliSsh", Command="true", **login | config)


def bench_of(engine, tmp_path):
    return Bench(tmp_path, host_keys=lambda: engine.store.host_keys)


def jump_config(home, jump, target):
    (home / ".ssh/config").write_text(
        f"Host gate\n Hostname {jump.host}\n Port {jump.port}\n IdentityFile {jump.key_file}\n"
        f"Host board*\n Hostname {target.host}\n Port {target.port}\n IdentityFile {target.key_file}\n ProxyJump gate\n"
    )


@pytest.mark.parametrize("shell", [None, "tcsh", "fish"])
def test_a_machine_is_reserved_and_released_whatever_the_login_shell(make_sshd, make_lab, tmp_path, shell):
    sshd, reason = make_sshd(shell=shell), 'it\'s "new"! \\ $(touch x) `touch x` Zoë\n%s'
    engine, lock = make_lab({"a": sshd.login}).start(), tmp_path / "locks/a"
    all_available(engine)
    holding.hold(engine.context, "a", reason, by="alice")
    wait_until(lambda: engine.testbed().is_held)
    (file,) = lock.iterdir()
    assert file.read_text().startswith(f"Held through HFR by alice, until it is released: {reason}\n")
    holding.end_hold(engine.context, "a")
    wait_until(lambda: not lock.exists())
    assert (sshd.logins, list(tmp_path.parent.rglob("x"))) == (1, [])


@pytest.fixture
def certified(make_sshd):
    """Makes a server whose certificate, for that name, is signed by `authority`."""

    def make(authority, principal="127.0.0.1"):
        sshd = make_sshd()
        sshd.stop()
        certificate = authority.generate_host_certificate(sshd.host_key, "host", principals=[principal])
        certificate.write_certificate(sshd.folder / "host_key-cert.pub")
        sshd.options["HostCertificate"] = sshd.folder / "host_key-cert.pub"
        return sshd.start()

    return make


def test_a_host_with_a_certificate_from_an_unknown_authority_is_pinned_by_its_key(certified, make_lab):
    sshd = certified(asyncssh.generate_private_key("ssh-ed25519"))
    engine = make_lab({"a": sshd.login}).start()
    all_available(engine)
    assert [pin.fingerprint for pin in wait_until(engine.store.host_keys.all).values()] == [
        sshd.host_key.get_fingerprint()
    ]


def test_a_known_authority_vouches_only_for_the_host_that_it_certified(certified, make_lab, home):
    authority = asyncssh.generate_private_key("ssh-ed25519")
    good, other = certified(authority), certified(authority, "elsewhere")
    (home / ".ssh/known_hosts").write_text(f"@cert-authority * {authority.export_public_key().decode()}")
    engine = make_lab({"a": good.login, "b": other.login}).start()
    assert "no valid certificate" in problem(engine)
    assert (wait_until(lambda: good.logins), other.logins) == (1, 0)
    engine.store.host_keys.trust(testbed_control.refused_key(engine.store, "b"))
    all_available(engine, 2)


def test_a_key_that_contradicts_known_hosts_gets_no_login_until_it_is_trusted(make_sshd, make_lab, home, tmp_path):
    sshd, file = make_sshd(), home / ".ssh/known_hosts"
    file.write_text("malformed\n" + known_line(sshd, asyncssh.generate_private_key("ecdsa-sha2-nistp256")))
    subprocess.run(["ssh-keygen", "-H", "-f", file], capture_output=True)
    engine = make_lab({"a": sshd.login}).start()
    assert f"contradicts the one for [127.0.0.1]:{sshd.port} in {file}" in problem(engine)
    assert (bench_of(engine, tmp_path).run(ssh_step(sshd)).verdict, sshd.logins) == ("Error", 0)
    engine.store.host_keys.trust(testbed_control.refused_key(engine.store, "a"))
    all_available(engine)


@pytest.mark.parametrize(("marker", "verdict"), [("", "NotSet"), ("@revoked ", "Error")])
def test_known_hosts_can_vouch_for_a_second_kind_of_key_or_revoke_it(make_sshd, home, tmp_path, marker, verdict):
    sshd = make_sshd()
    sshd.stop()
    second = write_key(tmp_path / "second", "ecdsa-sha2-nistp256")
    sshd.options["hostkey"] = tmp_path / "second"
    (home / ".ssh/known_hosts").write_text(marker + known_line(sshd.start(), sshd.host_key if marker else second))
    assert Bench(tmp_path).run(ssh_step(sshd)).verdict == verdict


def test_one_trust_mends_the_watcher_and_the_steps(make_sshd, make_lab, tmp_path):
    sshd = make_sshd()
    engine = make_lab({"a": sshd.login}).start()
    bench = bench_of(engine, tmp_path)
    wait_until(engine.store.host_keys.all)
    sshd.change_host_key()
    assert (bench.run(ssh_step(sshd)).verdict, sshd.logins) == ("Error", 0)
    assert f"hfr testbed trust 127.0.0.1:{sshd.port}" in bench.log
    engine.site.hfr("testbed", "trust", f"127.0.0.1:{sshd.port}", "--yes")
    assert bench.run(ssh_step(sshd)).verdict == "NotSet"
    all_available(engine)


def test_a_key_in_the_state_folders_file_stays_pinned(make_sshd, make_lab, tmp_path):
    sshd = make_sshd()
    engine = make_lab({"a": sshd.login})
    known_hosts.add(engine.context.environment.known_hosts, f"[{sshd.host}]:{sshd.port}", sshd.host_key)
    sshd.change_host_key()
    assert "its host key has changed" in problem(engine.start())
    engine.store.host_keys.trust(testbed_control.refused_key(engine.store, "a"))
    all_available(engine)


def test_forty_hosts_share_one_login_to_their_jump_host(make_sshd, make_lab, home):
    jump, target = make_sshd(MaxStartups=2), make_sshd(MaxStartups=100)
    jump_config(home, jump, target)
    engine = make_lab({f"board{n}": {"host": f"board{n}"} for n in range(40)}).start()
    all_available(engine, 40)
    assert (jump.logins, target.logins, "MaxStartups" in jump.log) == (1, 40, False)


def test_a_step_takes_its_jump_host_and_login_from_the_ssh_config(make_sshd, home, tmp_path):
    jump, target = make_sshd(), make_sshd()
    jump_config(home, jump, target)
    assert Bench(tmp_path).run(step("Run.CliSsh", Hostname="board1", Command="true")).verdict == "NotSet"
    assert (jump.logins, target.logins) == (1, 1)


def test_a_jump_hosts_changed_key_is_named_and_can_be_trusted(make_sshd, make_lab, home):
    jump, target = make_sshd(), make_sshd()
    jump_config(home, jump, target)
    engine = make_lab({"board1": {"host": "board1"}}).start()
    wait_until(lambda: len(engine.store.host_keys.all()) == 2)
    jump.change_host_key()
    engine.alert("its jump host gate cannot be used: its host key has changed")
    engine.store.host_keys.trust(testbed_control.refused_key(engine.store, "board1"))
    all_available(engine)


def test_a_step_tries_again_when_the_server_has_too_many_logins_under_way(make_sshd, tmp_path):
    sshd = make_sshd(MaxStartups=1)
    with socket.create_connection((sshd.host, sshd.port)) as occupier:
        occupier.recv(100)
        with ThreadPoolExecutor(1) as threads:
            outcome = threads.submit(Bench(tmp_path).run, ssh_step(sshd))
            wait_until(lambda: "startups" in sshd.log.lower())
            occupier.close()
            assert outcome.result().verdict == "NotSet"


def test_a_slow_login_is_told_and_then_succeeds(make_sshd, make_lab, monkeypatch, tmp_path):
    monkeypatch.setattr(link, "_SLOW_LOGIN", 0.1)
    gate = tmp_path / "go"
    sshd = make_sshd(ForceCommand=f'until [ -e {gate} ]; do sleep 0.1; done; eval "$SSH_ORIGINAL_COMMAND"')
    engine = make_lab({"a": sshd.login}).start()
    assert problem(engine) == "it does not answer"
    gate.touch()
    all_available(engine)
    assert sshd.logins == 1


def test_a_missing_identity_file_is_skipped(make_sshd, make_lab, home):
    sshd = make_sshd()
    (home / ".ssh/config").write_text(f"IdentityFile ~/.ssh/absent\nIdentityFile {sshd.key_file}\nRequestTTY force\n")
    all_available(make_lab({"a": without_key(sshd)}).start())


@pytest.mark.parametrize("place", ["topology", "config", "usual", "step"])
def test_a_key_with_a_passphrase_is_named(make_sshd, make_lab, home, tmp_path, place):
    sshd, key = make_sshd(), home / ".ssh" / ("id_ed25519" if place == "usual" else "locked")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", "sesame", "-f", key], check=True)
    if place == "config":
        (home / ".ssh/config").write_text(f"IdentityFile ~/.ssh/absent\nIdentityFile {key}\n")
    if place == "step":
        bench = Bench(tmp_path)
        assert bench.run(ssh_step(sshd, Certificate=str(key))).aborted
        said = bench.log
    else:
        own = {"priv_key": key.read_text()} if place == "topology" else {}
        said = problem(make_lab({"a": without_key(sshd) | own}).start())
    assert f"{'priv_key' if place == 'topology' else key.name} has a passphrase" in said
    assert ("absent cannot be read" in said) == (place == "config")


def test_a_jump_host_that_is_its_own_is_told(make_lab, home):
    (home / ".ssh/config").write_text("Host *\n Hostname 127.0.0.1\n ProxyJump gate\n")
    assert "makes gate its own jump host" in problem(make_lab({"a": {"host": "a"}}).start())
