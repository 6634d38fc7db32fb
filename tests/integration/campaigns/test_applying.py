"""An edited plan, applied while other things go on."""

import pytest

from hfr_celery.config.document import read_document
from hfr_celery.core.model.campaigns import Tally
from hfr_celery.errors import InputError
from hfr_celery.service.campaigns import applying
from hfr_celery.service.commands import admission, gates, operating
from hfr_celery.store import transactions
from hfr_celery.store.transactions import Transaction
from tests.sites import entry, plan, suites
from tests.waiting import wait_until

SAY = [{"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "hello"}}]
SAY_BUILD = [{"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "@[Params.build]"}}]


def build(value):
    return {"descriptor": {"Parameters": {"build": value}}}


def preview(engine, *entries, **more):
    batch = admission.read_request(engine.context, read_document(engine.site.plan(*entries, **more)), {})
    return batch, applying.preview(engine.context, batch)


def test_a_new_build_must_pass_an_overridden_gate_again(make_engine):
    def entries(build):
        return entry(suite="#smoke", note=build, id="smoke"), entry(suite="#long", note=build, needs="smoke")

    engine = make_engine()
    engine.submit(*entries("rc1"))
    gates.override(engine.context, "smoke", None)
    applying.apply(engine.context, *preview(engine, *entries("rc2")))
    assert [gate.state for gate in gates.gates_of(engine.context, None)] == ["waiting"]


def test_an_apply_that_dies_between_its_steps_is_finished_by_a_worker(make_engine, monkeypatch):
    engine = make_engine()
    engine.submit(entry(suite=suites(3)))
    with monkeypatch.context() as patch:
        patch.setattr(applying, "_CHUNK", 1)
        commits = iter([Transaction.commit])
        patch.setattr(Transaction, "commit", lambda transaction: next(commits)(transaction))
        with pytest.raises(StopIteration):
            applying.apply(engine.context, *preview(engine, entry(suite=["#2", "#new"])))
    assert [run.excluded for run in engine.runs()] == ["withdrawn", None, None]
    with pytest.raises(InputError, match="is being applied"):
        engine.submit(entry())
    engine.start().finish()
    assert [job.inputs["suite_gen_params"] for job in engine.lab.jobs.dispatched] == ["#2", "#new"]


def test_an_apply_does_not_withdraw_what_was_added_after_its_preview(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(2)))
    previewed = preview(engine, entry(suite="#0"))
    engine.submit(entry(suite="#late"))
    with pytest.raises(InputError, match="changed meanwhile"):
        applying.apply(engine.context, *previewed)


def test_an_apply_is_refused_if_another_has_come_after_its_preview(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(2), note="rc1"))
    previewed = preview(engine, entry(suite=suites(2), note="rc3"))
    applying.apply(engine.context, *preview(engine, entry(suite=suites(2), note="rc2")))
    with pytest.raises(InputError, match="changed meanwhile"):
        applying.apply(engine.context, *previewed)


@pytest.mark.parametrize("is_other_finished", [False, True])
def test_a_re_spin_of_a_finished_release_does_not_rewrite_another_campaign(make_engine, is_other_finished):
    engine = make_engine()
    engine.start(entry(note="rc1"), campaign="release").finish()
    engine.site.hfr("pause")
    engine.site.hfr("submit", engine.site.write("stable.yaml", plan(entry(suite="#other"))), "--campaign", "stable")
    if is_other_finished:
        engine.site.hfr("cancel", "--all", "--yes")
        engine.finish()
    with pytest.raises(InputError, match=r"of the campaign 'release', and not of .* 'stable'; say which"):
        preview(engine, entry(note="rc2"))
    assert preview(engine, entry(note="rc2"), campaign="release")[1].after.name == "release"


def test_results_that_are_kept_through_a_re_spin_are_told_wherever_the_new_value_is(make_engine):
    engine = make_engine()
    engine.start(entry(suite=suites(2), note="@[Params.build]"), **build("rc1")).finish()
    hfr, respin = engine.site.hfr, ("apply", "--param", "build=rc2", "--keep-finished")
    assert "Parameter build: rc1 -> rc2" in hfr(*respin, answer="n", code=2).stdout
    hfr(*respin, "--yes")
    assert "Other values: build=rc1 in 2 runs, of 2 in all" in hfr("report").stdout
    assert "build=rc2 (other values in 2 runs)" in hfr("campaigns").stdout
    assert "Other values: build=rc1" in hfr("show", 1).stdout
    assert "Nothing to change" in hfr(*respin).stdout
    wait_until(lambda: [record.get("other_values") for record in engine.site.records()] == [["build=rc1"]] * 2)


def test_a_top_up_with_another_value_does_not_hide_a_written_out_build(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(2), note="rc1"))
    engine.submit(entry(suite="#extra", note="rc1-debug"))
    engine.start().finish()
    engine.site.plan(entry(suite=suites(2), note="rc2"))
    assert "Throughout the plan, note: rc1 -> rc2" in engine.site.hfr("apply", "--yes").stdout
    assert [run.excluded for run in engine.runs()] == ["superseded", "superseded", None, None, None]


def test_a_top_up_with_a_build_from_before_the_re_spin_is_told(make_engine):
    engine = make_engine()
    engine.submit(entry(note="rc1"))
    applying.apply(engine.context, *preview(engine, entry(note="rc2")))
    engine.site.plan(entry(suite="#extra", note="rc1"))
    assert "gets 1 run with note=rc1, which is not its own" in engine.site.hfr("submit").stderr
    assert [run.other_values for run in engine.runs()] == [(), ("note=rc1",)]


def test_a_published_value_is_not_taken_for_the_parameter_of_its_name(make_engine):
    say_published = [{"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "@[Publish.build:none]"}}]
    engine, entries = make_engine(), (entry(after=say_published), entry(suite="#b", after=SAY_BUILD))
    engine.start(*entries, **build("rc1")).finish()
    edits = preview(engine, *entries, **build("rc2"))[1].difference.edits
    assert [(edit.run.number, edit.kind) for edit in edits] == [(2, "superseded")]


def test_a_top_up_with_another_parameter_is_told_and_a_re_spin_supersedes_every_use(make_engine):
    engine, planned = make_engine(), entry(note="@[Params.build]")
    own_value = entry(suite="#own", note="@[Params.build]", **build("special"))
    engine.submit(planned, entry(suite="#steps", before=SAY_BUILD), entry(suite="#plain"), own_value, **build("rc1"))
    engine.site.plan(entry(suite="#extra", note="trex-@[Params.build]"), **build("rc2"))
    assert "gets 1 run with build=rc2, which is not its own" in engine.site.hfr("submit").stderr
    engine.start().finish()
    assert "Other values: build=rc2 in 1 run, of 5 in all" in engine.site.hfr("report").stdout
    applying.apply(engine.context, *preview(engine, planned, **build("rc3")))
    assert [run.number for run in engine.runs() if not run.excluded] == [3, 4, 6]


def test_deleting_a_campaign_counts_the_runs_that_are_only_on_record(make_engine):
    engine = make_engine()
    engine.submit(entry(suite=suites(3)), campaign="old")
    applying.apply(engine.context, *preview(engine, entry(suite=suites(2))))
    engine.start().finish()
    assert "for good: 3 runs" in engine.site.hfr("campaigns", "delete", "old", answer="n", code=2).stderr


def test_a_new_value_touches_only_the_runs_that_use_it(make_engine):
    entries = (
        entry(note="v-@[Params.build]"),
        entry(suite="#b", after=SAY_BUILD),
        entry(suite="#c", after=SAY),
        entry(suite="#d"),
    )
    engine = make_engine()
    engine.submit(*entries, descriptor={"Parameters": {"build": "rc1", "token": "s3cret-value"}})
    for changed in ([1, 2], []):
        batch, seen = preview(engine, *entries, descriptor={"Parameters": {"build": "rc2", "token": "s3cret-value"}})
        assert (sorted(edit.run.number for edit in seen.difference.edits), seen.difference.added) == (changed, [])
        applying.apply(engine.context, batch, seen)
    assert engine.store.campaigns.current()[0].params == {"build": "rc2", "token": "***"}


@pytest.mark.parametrize("moment", ["_claims", "_move_locks"], ids=["before the comparison", "after it"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda context: operating.set_paused(context, [1], paused=True), [("rc2", "queued", True)]),
        (lambda context: operating.cancel(context, [1]), [("rc1", "finished", False), ("rc2", "queued", False)]),
    ],
    ids=["pause", "cancel"],
)
def test_a_change_that_comes_in_mid_apply_is_kept(make_engine, monkeypatch, moment, change, expected):
    engine, original = make_engine(), getattr(transactions, moment)
    engine.submit(entry(note="rc1"))
    previewed = preview(engine, entry(note="rc2"))

    def interrupted(*arguments):
        monkeypatch.setattr(transactions, moment, original)
        change(engine.context)
        return original(*arguments)

    monkeypatch.setattr(transactions, moment, interrupted)
    applying.apply(engine.context, *previewed)
    runs = engine.runs()
    assert [(run.spec.inputs["note"], run.state, run.paused) for run in runs] == expected
    assert +engine.store.runs.tally().overall == Tally.of(runs).overall
