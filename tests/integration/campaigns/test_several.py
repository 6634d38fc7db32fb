"""Campaigns side by side, kept, and behind gates."""

from contextlib import suppress
from functools import partial

import pytest
import redis

from hfr_celery.core.selection import Selection
from hfr_celery.errors import InputError
from hfr_celery.queues import Queue
from hfr_celery.service.campaigns import finishing, keeping
from hfr_celery.service.commands import gates, operating, pausing, requests
from hfr_celery.service.queries import timeline
from hfr_celery.service.queries.campaigns import every_campaign, read_campaign, runs_of
from hfr_celery.service.queries.details import details
from hfr_celery.service.queries.forecasting import forecast
from hfr_celery.service.queries.report import report
from hfr_celery.simulator import Fate
from tests.integration.lab.test_quiet import window
from tests.sites import entry, suites
from tests.waiting import wait_until

SAY = [{"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "hello"}}]


@pytest.fixture
def make_engine(make_engine):
    """Every failure is a result, however short it is."""
    return partial(make_engine, require_results=False)


def dispatched(engine):
    return [job.inputs["suite_gen_params"] for job in engine.lab.jobs.dispatched]


def verdicts(engine):
    return {reader.campaign.name: reader.tally().verdict for reader in every_campaign(engine.context)}


def until_unloaded(engine, name):
    wait_until(lambda: not engine.store.campaigns.get(name))


def test_campaigns_take_turns_and_each_has_its_own_verdict_and_forecast(make_engine):
    engine = make_engine(require_results=False)
    engine.lab.jobs.script(Fate.PASSES, Fate.FAILS)
    engine.submit(entry(suite=["#a1", "#a2", "#a3"], estimate=60), campaign="a", deadline="2099-01-01")
    engine.submit(entry(suite="#b1", estimate=60), campaign="b", deadline="2001-01-01")
    with pytest.raises(InputError, match="say which with --campaign"):
        read_campaign(engine.context, None)
    each = forecast(engine.store).by_campaign
    assert [(sum(node.remaining for node in each[name].nodes), each[name].deadline > 2e9) for name in "ab"] == [
        (3, True),
        (1, False),
    ]
    engine.start().finish()
    assert (dispatched(engine), verdicts(engine)) == (["#a1", "#b1", "#a2", "#a3"], {"a": "Pass", "b": "Fail"})


@pytest.mark.parametrize("obstacle", ["its testbed", "a quiet window"])
def test_a_run_that_has_to_wait_does_not_use_up_its_campaigns_turns(make_engine, obstacle):
    engine = make_engine([("2n-icx",)] * 2, quiet_windows={"2n-icx": window(2)})
    engine.site.testcase("say", *SAY)
    held = engine.lab.machines[0].testbeds["2n-icx"]

    def experiment(name, repeat=1, estimate=1, **more):
        params = {"repeat": repeat, "estimate": estimate}
        return {"name": name, "node": "2n-icx", "descriptor": {"TestCases": ["say"]}, "params": params, **more}

    engine.start().testbed()
    engine.site.hfr("testbed", "hold", held, "--reason", "repairs")
    pausing.pause(engine.context)
    waiting = experiment("waiting", testbed=held) if obstacle == "its testbed" else experiment("waiting", estimate=180)
    engine.submit(experiments=[waiting, experiment("a", 2)], campaign="a")
    engine.submit(experiments=[experiment("b", 3)], campaign="b")
    pausing.resume(engine.context)

    def started():
        runs = runs_of(every_campaign(engine.context))
        return [name for _, name in sorted((run.attempts[0].started_at, run.name) for run in runs if run.attempts)]

    wait_until(lambda: len(started()) == 5)
    assert "".join(started()) in ("ababb", "babab")


def test_a_report_counts_only_its_own_campaigns_runs_as_ours(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD})
    engine.submit(entry(suite=suites(2)), campaign="a")
    engine.submit(entry(), campaign="b")
    engine.start().reaches("running")
    engine.job(0).finish()
    engine.reaches("running", 3)

    def uses():
        [lane] = timeline.machine_use(engine.context, read_campaign(engine.context, "b").campaign).lanes.values()
        return {(each.use, each.run) for each in lane if each.use != "unwatched"}

    wait_until(lambda: ("ours", 3) in uses())
    assert uses() == {("others", None), ("ours", 3)}


def test_the_reason_for_cancelling_a_run_on_github_reaches_the_report(make_engine):
    engine = make_engine(lab={"fate": Fate.HELD}).start(entry())
    engine.reaches("running")
    operating.cancel(engine.context, [1], reason="a bad NIC")
    engine.finish()
    assert "by the operator: a bad NIC" in report(engine.context, read_campaign(engine.context, None)).runs[0].cause


def test_after_a_deletion_the_campaign_before_it_is_the_last(make_engine):
    engine = make_engine().start(entry(), campaign="first")
    engine.finish()
    engine.submit(entry(), campaign="second")
    engine.finish()
    until_unloaded(engine, "first")
    keeping.delete(engine.context, "second")
    assert "first: Finished" in engine.site.hfr("wait").stdout

    def first_exported():
        with suppress(FileNotFoundError):  # the deleted campaign's export is moved aside first
            return engine.site.records()[0]["number"]

    wait_until(lambda: first_exported() == 1)


def test_the_results_of_a_deleted_campaign_do_not_come_back_from_its_export(make_engine):
    engine = make_engine(keep_old_oper_data=True).start(entry(), campaign="release")
    engine.finish()
    keeping.delete(engine.context, "release")
    assert engine.submit(entry(), campaign="release").kept == 0


def test_a_kept_campaign_is_read_opened_again_and_deleted_with_its_files(make_engine, redis_url):
    engine, client = make_engine(require_results=False), redis.Redis.from_url(redis_url)
    context, state = engine.context, engine.context.environment.state_dir
    engine.lab.jobs.script(Fate.FAILS)
    engine.start(entry(after=SAY), campaign="old", descriptor={"Parameters": {"token": "s3cret-value"}})
    [old] = engine.finish()
    seen, reported = details(context, old), report(context, read_campaign(context, "old"))
    engine.submit(entry(suite="#b"), campaign="new")
    engine.finish()
    until_unloaded(engine, "old")
    assert client.keys("hfr:campaign:old:*") + client.keys("hfr:run:1") == []
    assert details(context, operating.find_run(context, old.attempts[0].hfr_id)) == seen
    assert report(context, read_campaign(context, "old"))[1:5] == reported[1:5]

    failed = [run.number for run in operating.select(context, Selection(verdicts=["Fail"], campaign="old"))]
    assert operating.retry(context, failed) == [1]
    with pytest.raises(InputError, match="is under way"):
        keeping.delete(context, "old")
    assert [len(run.attempts) for run in engine.finish()] == [2]
    assert verdicts(engine) == {"old": "Pass", "new": "Pass"}

    until_unloaded(engine, "new")
    assert engine.submit(entry(suite="#c"), campaign="new").numbers == range(3, 4)
    assert [run.number for run in engine.finish()] == [2, 3]
    assert [len(list((state / folder).iterdir())) for folder in ("runs", "secrets")] == [2, 1]
    keeping.delete(context, "old")
    assert [list((state / folder).iterdir()) for folder in ("runs", "secrets")] == [[], []]
    assert list(verdicts(engine)) == ["new"]


def test_redis_holds_a_campaign_until_the_archive_has_it(make_engine):
    engine = make_engine()
    engine.submit(entry(), campaign="first")
    engine.context.archive.path.mkdir(parents=True)
    engine.start()
    engine.finish()
    assert engine.alert("campaigns.db cannot be used").needs_person
    engine.pass_ticks(2)
    assert engine.run(1).verdict == "Pass"
    engine.context.archive.path.rmdir()
    engine.submit(entry(), campaign="second")
    until_unloaded(engine, "first")
    assert [run.verdict for run in read_campaign(engine.context, "first").runs()] == ["Pass"]


@pytest.mark.parametrize("remedy", ["retry", "override"])
def test_runs_stay_queued_behind_a_failed_gate(make_engine, remedy):
    engine = make_engine([("2n-icx",), ("3n-alt",)], require_results=False)
    engine.lab.jobs.script(Fate.FAILS)
    engine.start(entry(suite="#smoke", id="smoke"), entry("3n-alt", "#long", needs=["smoke"]))
    assert "holds back 1 run" in engine.alert("gate smoke").text
    engine.pass_ticks(2)
    assert (dispatched(engine), details(engine.context, engine.run(2)).waiting_for) == (
        ["#smoke"],
        "the gate smoke, which has failed",
    )
    assert forecast(engine.store).of([]).failed_gates == ("smoke",)
    if remedy == "retry":
        operating.retry(
            engine.context, [run.number for run in operating.select(engine.context, Selection(gates=["smoke"]))]
        )
    else:
        gates.override(engine.context, "smoke", None)
    assert [run.verdict for run in engine.finish()] == ["Pass" if remedy == "retry" else "Fail", "Pass"]


@pytest.mark.parametrize(
    ("entries", "more", "cause"),
    [
        ([entry(id="smoke"), entry(needs=["smoek"])], {}, "no entry has the id 'smoek'.*smoke"),
        ([entry(id="a", needs="b"), entry(id="b", needs="a")], {}, "cycle.*a needs b needs a"),
        ([entry(id="a", needs="a")], {}, "cycle"),
        ([entry()], {"campaign": "../x"}, "a campaign's name has"),
    ],
)
def test_a_bad_gate_or_name_is_refused_with_its_line(make_engine, entries, more, cause):
    with pytest.raises(InputError, match=rf"run_conf.yaml:\d+: .*{cause}"):
        make_engine().submit(*entries, **more)


def test_requests_name_their_campaign_and_a_name_can_be_used_again(make_engine):
    engine = make_engine()
    request = {"workflow": "perf", "inputs": entry()["inputs"], "campaign": "nightly"}
    assert requests.enqueue_run(engine.context, request, "first")["campaign"] == "nightly"
    requests.cancel_run(engine.context, {"run": "1", "campaign": "nightly", "reason": "no build"}, "cancel")
    engine.start().finish()
    earlier = keeping.make_way(engine.context, "nightly")
    requests.enqueue_run(engine.context, request, "second")
    engine.finish()
    assert verdicts(engine) == {earlier: "Cancel", "nightly": "Pass"}
    assert "no build" in report(engine.context, read_campaign(engine.context, earlier)).runs[0].cause


def test_the_exports_end_with_the_last_of_the_campaigns_that_finish_together(make_engine):
    engine = make_engine()
    engine.deliveries = lambda task: [] if task.queue is Queue.EXPORT else [0]
    engine.submit(entry(suite=suites(2)), campaign="a")
    engine.submit(entry(suite="#b"), campaign="b")
    engine.start()
    wait_until(lambda: len(finishing.ended(engine.store)) == 2 and not finishing.loose_ends(engine.store))
    finishing.finish(engine.context)
    assert [record["campaign"] for record in engine.site.records()] == ["b"]
