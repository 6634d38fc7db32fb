import asyncio
import threading

import asyncssh
import psutil
import pytest
import yaml

from hfr_celery.simulator import Lab
from tests.waiting import wait_until


def test_testbeds_that_share_a_machine_have_the_same_address(lab, tmp_path):
    lab.write_topologies(tmp_path / "topologies")
    ports = {path.stem: yaml.safe_load(path.read_text())["nodes"]["TG"]["port"] for path in tmp_path.glob("*/*.yaml")}
    assert ports["lf_2n_emr_testbed003"] == ports["lf_3n_emr_testbed003"] != ports["lf_2n_icx_testbed001"]


def test_each_machine_has_its_own_reservation_directory(lab, ssh):
    first, second, _ = lab.machines
    first.reserve("alice's test")
    assert ssh(first, "echo /tmp/reservation_dir/*").stdout == "/tmp/reservation_dir/alice's test\n"
    missing = ssh(second, "ls /tmp/reservation_dir")
    assert missing.exit_status != 0
    assert "/tmp/reservation_dir" in missing.stderr
    with pytest.raises(asyncssh.PermissionDenied):
        ssh(first, "true", password="wrong")
    assert (first.logins, len(first.commands)) == (1, 1)


def test_reservations_made_over_ssh_enter_the_record(lab, ssh):
    machine = lab.machines[0]
    for command in ("mkdir /tmp/reservation_dir", "touch /tmp/reservation_dir/hold", "rm -r /tmp/reservation_dir"):
        ssh(machine, command)
    [use] = machine.uses
    assert (use.holder, use.over_ssh, use.removed_over_ssh) == ("hold", True, True)


def test_a_shell_streams_both_ways_and_dies_with_its_channel(lab, connect):
    async def converse():
        async with connect(lab.machines[0]) as connection:
            shell = await connection.create_process("read word; echo $word $$; sleep 600")
            shell.stdin.write("hello\n")
            word, pid = (await shell.stdout.readline()).split()
            assert word == "hello"
            shell.close()
            await asyncio.to_thread(wait_until, lambda: not psutil.pid_exists(int(pid)))

    asyncio.run(converse())


def test_a_quiet_host_keeps_its_connections_and_answers_when_it_is_back(lab, connect):
    machine = lab.machines[0]

    async def converse():
        async with connect(machine) as connection:
            machine.go_quiet()
            answer = asyncio.ensure_future(connection.run("echo back"))
            await asyncio.wait([answer], timeout=0.1)
            assert not answer.done()
            machine.come_up()
            assert (await answer).stdout == "back\n"

    asyncio.run(converse())


def test_a_host_can_hang_go_down_and_return_with_another_key(lab, ssh):
    machine = lab.machines[0]
    pinned = ([machine.host_key.convert_to_public()], [], [])
    machine.hang()
    with pytest.raises(TimeoutError):
        ssh(machine, "true", connect_timeout=0.1)
    machine.go_down()
    with pytest.raises((OSError, asyncssh.ConnectionLost)):
        ssh(machine, "true")
    machine.come_up()
    assert ssh(machine, "true", known_hosts=pinned).exit_status == 0
    machine.change_host_key()
    with pytest.raises(asyncssh.HostKeyNotVerifiable):
        ssh(machine, "true", known_hosts=pinned)


def test_stopping_leaves_no_process_or_thread(tmp_path, connect):
    threads = set(threading.enumerate())

    async def stop_while_connected():
        with Lab(tmp_path, [("2n-icx",)]) as lab:
            connection = await connect(lab.machines[0])
            shell = await connection.create_process("echo $$; sleep 600")
            pid = int(await shell.stdout.readline())
        await connection.wait_closed()
        return pid

    assert not psutil.pid_exists(asyncio.run(stop_while_connected()))
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_a_port_in_use_fails_the_start(lab, tmp_path):
    with pytest.raises(OSError, match="in use"), Lab(tmp_path, [("2n-icx",)], first_ssh_port=lab.machines[0].port):
        pass
