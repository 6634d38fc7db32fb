"""Labs that are not shaped like CSIT's."""

import pytest

from hfr_celery.core.model.runs import State
from hfr_celery.errors import InputError
from hfr_celery.service.commands import holding, testbed_control
from hfr_celery.service.queries import testbeds
from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until


def experiments(engine, count, *steps):
    engine.site.testcase("case", *steps)
    return [{"name": "try", "node": "board", "descriptor": {"TestCases": ["case"]}, "params": {"repeat": count}}]


def test_four_boards_behind_one_controller_run_at_once(make_sshd, make_lab, tmp_path):
    sshd, names = make_sshd(), [f"board{n}" for n in range(4)]
    variables = {name: {"serial": f"tty-{name}", "pdu_password": "hunter2-long"} for name in names}
    engine = make_lab({name: sshd.login | {"variables": variables[name]} for name in names})
    command = "echo @{pdu_password} | tee @{serial}; until [ -e go ]; do sleep 0.1; done"
    remote = {"Task": "Run.CliSsh", "Config": {"Command": f"cd; {command}"}}
    engine.start(experiments=experiments(engine, 4, remote))
    wait_until(lambda: len(list(sshd.home.glob("tty-board?"))) == 4)
    assert sorted(path.parent.name for path in tmp_path.glob("locks/*/hfr-run-*")) == names
    (sshd.home / "go").touch()
    runs = engine.finish()
    assert sorted((run.deciding_attempt.testbed, run.verdict) for run in runs) == [(name, "NotSet") for name in names]
    assert (sshd.home / "tty-board0").read_text() == "hunter2-long\n"
    assert "hunter2" not in repr([testbeds.testbed_views(engine.store), engine.store.lab.layout().testbeds])
    assert not any("hunter2" in log.read_text() for log in engine.site.folder.glob(".hfr/runs/*/*.log"))
    assert (sshd.logins, list(tmp_path.glob("locks/*"))) == (1 + 4, [])


def test_a_board_that_is_added_joins_its_hosts_connection(make_sshd, make_lab, tmp_path):
    sshd = make_sshd()
    engine = make_lab({"a": sshd.login}).start()
    wait_until(lambda: engine.testbed().status == "available")
    (tmp_path / "b/alice").mkdir(parents=True)
    engine.site.write("topologies/b.yaml", {"node": "board", "lock": str(tmp_path / "b"), **sshd.login})
    wait_until(lambda: engine.testbed(1).holder == "alice")
    assert (engine.testbed().status, sshd.logins) == ("available", 1)


def test_a_lock_that_names_a_folder_of_somebodys_work_is_not_released(make_sshd, make_lab, tmp_path):
    for name in ("notes", "thesis", "photos"):
        (tmp_path / "home" / name).mkdir(parents=True)
    engine = make_lab({"a": make_sshd().login | {"lock": str(tmp_path / "home")}}).start()
    wait_until(lambda: engine.testbed().status == "reserved")
    with pytest.raises(InputError, match="too many files for a reservation"):
        testbed_control.removable_reservation(engine.store, "a")


def test_a_hostless_testbed_serves_one_experiment_at_a_time(make_lab, tmp_path):
    engine = make_lab({"scope": {"variables": {"visa": "usb0"}}})
    command = "mkdir @{visa} && sleep 0.1 && rmdir @{visa}"
    local = {"Task": "Run.CliExecute", "Config": {"Parameters": command, "CWD": str(tmp_path)}}
    runs = engine.start(experiments=experiments(engine, 3, local)).finish()
    assert [(run.deciding_attempt.testbed, run.verdict) for run in runs] == [("scope", "NotSet")] * 3
    assert engine.testbed().status == "available"


def test_a_job_keeps_its_hostless_testbed_until_it_ends_and_a_hold_waits_for_it(make_lab):
    engine = make_lab({"scope": {}}, lab={"fate": Fate.HELD}).start(entry("board", suites(2)))
    assert engine.reaches("running").current.testbed == "scope"
    holding.hold(engine.context, "scope", "calibration")
    engine.pass_ticks(4)
    assert (engine.run(2).state, engine.testbed().is_held) == (State.QUEUED, False)
    engine.job().finish("success")
    wait_until(lambda: engine.testbed().is_held)
    holding.end_hold(engine.context, "scope")
    engine.reaches("running", 2)
