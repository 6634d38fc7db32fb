"""A Redis that forgets, under a running HFR, and the health check."""

import shutil

import pytest
import redis

from hfr_celery.queues import Task
from hfr_celery.service.campaigns import finishing, keeping
from hfr_celery.service.commands import holding, operating, pausing
from hfr_celery.service.control import recovery
from hfr_celery.service.queries import health
from hfr_celery.service.queries.campaigns import every_campaign
from hfr_celery.simulator import Fate
from hfr_celery.store import keys
from hfr_celery.store.backups import BackupFile
from tests.sites import entry, suites
from tests.waiting import wait_until

AFTER = [{"Task": "Run.UpgradeVerdict", "Config": {"Key": "absent", "VerdictOnMissing": "Inconclusive"}}]


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


def snapshot(client):
    """Returns a function that rolls Redis back to now."""
    script = "local all = {} for i, key in ipairs(redis.call('KEYS', '*')) do "
    script += "all[i] = {key, math.max(0, redis.call('PTTL', key)), redis.call('DUMP', key)} end return all"
    dumped = client.eval(script, 0)

    def roll_back():
        pipe = client.pipeline().flushall()
        for key, ttl, value in dumped:
            pipe.restore(key, ttl, value)
        pipe.execute()

    return roll_back


def backup_of(engine):
    """Once it has all that has happened so far."""
    file, revision = BackupFile(engine.context.environment), engine.store.backups.stamp(0).revision
    wait_until(lambda: (stamp := file.stamp()) and stamp.revision >= revision)
    engine.pass_ticks(2)
    return file


def stop_backups(engine):
    engine.deliveries = lambda task: [] if task in (Task.EXPORT, Task.FINISH) else [0]
    engine.pass_ticks(2)


def finish_with_each_run_done_once(engine, count):
    engine.deliveries, engine.lab.jobs.fate = lambda task: [0], Fate.PASSES
    for job in engine.lab.jobs:
        job.finish()
    runs = engine.finish()
    assert sorted(job.inputs["suite_gen_params"] for job in engine.lab.jobs) == suites(count)
    assert [run.deciding_attempt.hfr_id for run in runs] == [job.hfr_id for job in engine.lab.jobs]
    assert engine.store.runs.tally().overall["finished"] == count
    return runs


@pytest.mark.parametrize("loss", ["empty", "rolled back", "rolled back, and no backup"])
def test_no_run_is_lost_or_repeated_when_redis_forgets(make_engine, client, loss):
    engine = make_engine(lab={"fate": Fate.HELD}, settle_time=60).start(entry(suite=suites(5), after=AFTER))
    engine.landed(0)
    roll_back = snapshot(client)
    engine.job(0).finish()
    engine.landed(1)
    backup = backup_of(engine)
    stop_backups(engine)
    for index in (1, 2):
        engine.landed(index).finish()
    engine.reaches("running", 4)
    if "no backup" in loss:
        shutil.rmtree(backup.path.parent)

    client.flushall() if loss == "empty" else roll_back()
    engine.store.check_format()  # as every command does

    engine.alert("Redis has lost data")
    wait_until(lambda: (run := engine.run(4)) and run.state == "running")
    assert {run.verdict for run in finish_with_each_run_done_once(engine, 5)} == {"Inconclusive"}


@pytest.mark.parametrize("fate", ["kept", "renamed", "deleted"])
def test_a_rolled_back_redis_does_not_run_a_finished_campaign_again(make_engine, client, fate):
    engine = make_engine(lab={"fate": Fate.FAILS}, require_results=False)
    engine.submit(entry(suite=suites(2)), campaign="old")
    roll_back, context = snapshot(client), engine.context
    operating.cancel(context, [2])
    engine.start().finish()
    engine.submit(entry(suite="#other"), campaign="last")
    engine.finish()
    engine.stop()
    if fate != "kept":
        (keeping.make_way if fate == "renamed" else keeping.delete)(context, "old")
    recovery.back_up(context)
    before = {reader.campaign.name: list(reader.runs()) for reader in every_campaign(context)}

    roll_back()
    recovery.restore(context)

    assert {reader.campaign.name: list(reader.runs()) for reader in every_campaign(context)} == before
    assert (engine.store.runs.workload().total, engine.store.runs.queues()) == (0, [])
    assert finishing.is_finished(engine.store)


def test_a_retry_in_a_rolled_back_redis_keeps_the_later_results_of_its_campaign(make_engine, client):
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry(suite=suites(2)))
    engine.landed(0).finish()
    wait_until(lambda: engine.run(1).state == "finished" and not engine.run(1).is_active)
    roll_back = snapshot(client)
    engine.landed(1).finish()
    engine.finish()
    engine.stop()
    recovery.back_up(engine.context)

    roll_back()
    engine.store.end_leases()  # the snapshot may have caught one
    operating.retry(engine.context, [1])

    assert [(run.state, run.verdict) for run in engine.runs()] == [("queued", "NotSet"), ("finished", "Pass")]


def test_a_command_does_not_believe_a_rolled_back_redis(make_engine, client):
    engine = make_engine(require_results=False).start(entry())
    engine.finish()
    roll_back, engine.lab.jobs.fate = snapshot(client), Fate.FAILS
    operating.retry(engine.context, [1])
    engine.finish()
    engine.stop()
    roll_back()
    assert "Not ready to sign" in engine.site.hfr("report", "--exit-code", code=1).stdout


@pytest.mark.parametrize("loss", ["empty", "rolled back"])
def test_a_campaign_that_the_backup_still_has_stays_as_it_finished(make_engine, client, loss):
    engine = make_engine()
    engine.submit(entry(after=AFTER))
    roll_back = snapshot(client)
    engine.deliveries = lambda task: [] if task is Task.EXPORT else [0]  # so the last backup is the finish's own
    [run] = engine.start().finish()
    engine.stop()
    [finished], hfr_id = engine.store.campaigns.live(), run.attempts[0].hfr_id

    client.flushall() if loss == "empty" else roll_back()

    engine.site.hfr("wait")
    assert [campaign.finished_at for campaign in engine.store.campaigns.live()] == [finished.finished_at]
    lines, _ = engine.store.runs.step_logs.load(hfr_id, "after")
    assert lines


def test_a_campaign_whose_runs_have_ended_is_restored_if_it_is_not_kept_yet(make_engine, client):
    engine = make_engine()
    recovery.back_up(engine.context)
    engine.submit(entry())
    operating.cancel(engine.context, [1])
    client.flushall()
    engine.store.check_format()
    recovery.restore(engine.context)
    assert [run.verdict for run in engine.runs()] == ["Cancel"]


def test_a_campaign_that_was_opened_again_outlasts_an_emptied_redis(make_engine, client):
    engine = make_engine().start(entry(suite=suites(2)))
    engine.finish()
    engine.stop()
    operating.retry(engine.context, [2])
    client.flushall()
    assert [run["state"] for run in engine.site.json("runs")] == ["finished", "queued"]


def test_the_numbers_of_a_deleted_campaign_are_not_used_again_when_redis_forgets(make_engine, client):
    engine = make_engine().start(entry(), campaign="old")
    engine.finish()
    engine.stop()
    keeping.delete(engine.context, "old")
    client.flushall()
    engine.store.check_format()
    assert engine.submit(entry()).numbers == range(2, 3)


def test_the_name_of_a_deleted_campaign_stays_free_when_redis_forgets(make_engine, client):
    engine = make_engine().start(entry(), campaign="old")
    engine.finish()
    engine.submit(entry(), campaign="last")
    wait_until(lambda: engine.store.campaigns.was_kept("old"))
    engine.stop()
    recovery.back_up(engine.context)
    roll_back = snapshot(client)
    keeping.delete(engine.context, "old")
    roll_back()
    assert engine.submit(entry(), campaign="old").is_new


def test_holds_and_pauses_outlast_an_emptied_redis_and_the_plan_is_not_added_twice(make_engine, client):
    engine = make_engine([("2n-icx",), ("3n-icx",)], lab={"fate": Fate.HELD}).start(entry(suite=suites(2)))
    held = engine.lab.machines[1]
    engine.landed(0)
    engine.site.hfr("testbed", "hold", held.testbeds["3n-icx"], "--reason", "repairs")
    wait_until(lambda: held.reserved)
    pausing.pause(engine.context)
    backup_of(engine)

    client.flushall()

    assert not engine.submit(entry(suite=suites(2))).numbers
    engine.alert("the operator paused it")
    wait_until(lambda: any(hold.reason == "repairs" for hold in engine.store.orders.holds().values()))
    pausing.resume(engine.context)
    finish_with_each_run_done_once(engine, 2)
    assert [use.end for use in held.uses] == [None]


def test_a_pause_outlasts_a_redis_that_has_lost_nothing_else(make_engine, client):
    engine = make_engine()
    recovery.back_up(engine.context)
    roll_back = snapshot(client)
    pausing.pause(engine.context)

    roll_back()

    engine.start().alert("the operator paused it")


def test_a_plan_a_cancel_and_a_hold_are_backed_up_before_any_tick(make_engine, client):
    engine = make_engine([("2n-icx",), ("3n-icx",)], lab={"fate": Fate.HELD}).start()
    backup_of(engine)
    stop_backups(engine)
    engine.submit(entry(suite=suites(3)))
    engine.reaches("running")
    operating.cancel(engine.context, [3])
    holding.hold(engine.context, "3n-icx", "repairs")

    client.flushall()
    engine.store.check_format()

    engine.alert("Redis has lost data")
    wait_until(lambda: [hold.reason for hold in engine.store.orders.holds().values()] == ["repairs"])
    engine.deliveries, engine.lab.jobs.fate = lambda task: [0], Fate.PASSES
    engine.job(0).finish()
    assert [run.conclusion for run in engine.finish()] == ["success", "success", "cancelled"]
    assert len(engine.lab.jobs) == 2


def test_a_change_from_a_folder_that_is_not_the_workers_leaves_no_backup_there(make_engine):
    context = make_engine().context
    recovery.back_up_change(context)
    assert not BackupFile(context.environment).path.exists()


@pytest.mark.parametrize(("number", "garbage"), [(1, None), (2, None), (2, b'{"number": 2, "sp')])
def test_a_missing_or_broken_record_is_put_back(make_engine, client, number, garbage):
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry(suite=suites(3)))
    engine.reaches("running")
    backup_of(engine)
    stop_backups(engine)
    client.set(keys.run(number), garbage) if garbage else client.delete(keys.run(number))
    engine.job(0).finish()
    engine.alert("restored 1 run")
    finish_with_each_run_done_once(engine, 3)


def test_a_run_of_which_nothing_is_left_is_named_and_the_others_go_on(make_engine, client):
    engine = make_engine()
    engine.submit(entry(suite=suites(3)))
    client.delete(keys.run(1))
    engine.start().alert("Nothing is left of 1 run (1)")
    assert [run.conclusion for run in engine.finish()] == ["success"] * 2


def test_a_second_repair_does_not_hide_what_the_first_has_found(make_engine, client):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    recovery.back_up(engine.context)
    older = (path := BackupFile(engine.context.environment).path).read_bytes()
    engine.submit(entry(suite="#late"))
    path.write_bytes(older)
    client.delete(keys.run(1), keys.run(3))
    for _ in range(2):
        recovery.report_damage(engine.context)
        recovery.restore(engine.context)
    assert "restored 1 run from" in recovery.last_loss(engine.store)
    assert "Nothing is left of 1 run (3)" in recovery.last_loss(engine.store)


def test_a_repair_of_a_sound_store_changes_no_index(make_engine, client):
    def content():
        unsettled = (
            keys.REVISION,
            keys.CHANGES,
            keys.LAST_STARTS,
            keys.WATCHER,
            keys.MACHINES,
            keys.QUEUES,
            "hfr:turn:",
            ":revision",
        )
        names = (key for key in client.scan_iter() if not any(part.encode() in key for part in unsettled))
        read = {b"string": client.get, b"set": client.smembers, b"zset": lambda key: client.zrange(key, 0, -1)}
        read[b"hash"] = lambda key: {field: value for field, value in client.hgetall(key).items() if value != b"0"}
        return {key: read[kind](key) for key in names if client.ttl(key) == -1 and (kind := client.type(key)) in read}

    engine = make_engine([("2n-icx",), ("3n-icx",)], lab={"fate": Fate.HELD})
    engine.lab.jobs.script(Fate.PASSES)
    engine.start(entry(suite=suites(3))).reaches("running", 2)
    engine.lab.jobs.script(Fate.NEVER_RESERVES)
    engine.submit(entry("3n-icx"))
    engine.job(2)
    engine.reaches("finished")
    engine.close()
    before = content()
    engine.store.repair(engine.context.archive, None, None, is_backup_ahead=False)
    assert content() == before


def test_nothing_is_dispatched_while_redis_is_set_to_forget(make_engine, client):
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry(suite=suites(2)))
    engine.landed(0)
    client.config_set("maxmemory-policy", "allkeys-lru")
    engine.alert("`maxmemory-policy allkeys-lru`")
    engine.job(0).finish()
    engine.reaches("finished")
    engine.pass_ticks(2)
    assert len(engine.lab.jobs) == 1
    client.config_set("maxmemory-policy", "noeviction")
    engine.landed(1)
    finish_with_each_run_done_once(engine, 2)


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        ({Task.ADVANCE}, "no run has been read"),
        ({Task.EXPORT, Task.FINISH}, "export worker"),
    ],
)
def test_health_fails_while_ticks_go_on_and_work_is_not_done(make_engine, monkeypatch, lost, words):
    monkeypatch.setattr("hfr_celery.core.model.policy.Policy.overdue_after", 1)
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry())
    engine.reaches("running")
    engine.deliveries = lambda task: [] if task in lost else [0]
    wait_until(lambda: (verdict := health.check(engine.store)) and not verdict[0] and words in verdict[1])
    engine.deliveries = lambda task: [0]
    wait_until(lambda: health.check(engine.store)[0])


@pytest.mark.parametrize("moment", ["stamp", "lines"])
def test_a_redis_that_is_emptied_during_a_backup_does_not_spoil_the_last_one(make_engine, client, monkeypatch, moment):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    recovery.back_up(engine.context)
    read = getattr(engine.store.backups, moment)

    def emptied_first(first, *others):
        if first:  # a stamp without a time is only for comparing
            client.flushall()
            engine.store.check_format()
        return read(first, *others)

    monkeypatch.setattr(engine.store.backups, moment, emptied_first)
    recovery.back_up(engine.context)
    assert [len(runs) for _, runs in BackupFile(engine.context.environment).read().campaigns] == [2]


def test_a_broken_record_spoils_no_other_in_the_backup_and_a_cut_backup_is_not_used(make_engine, client):
    engine = make_engine()
    engine.submit(entry(suite=suites(3)))
    client.set(keys.run(2), b"\xff\n\n{")
    recovery.back_up(engine.context)
    file = BackupFile(engine.context.environment)
    [(_, records)] = file.read().campaigns
    assert [records[0].strip(), records[2].strip()] == client.mget(keys.run(1), keys.run(3))

    whole = file.path.read_bytes()
    for length in range(0, len(whole) - 1, 7):
        file.path.write_bytes(whole[:length])
        assert file.read() is None
