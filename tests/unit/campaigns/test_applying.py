"""`hfr apply` as pure rules: random plans, edited while their runs start, end, fail, and are cancelled or retried."""

import copy
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.campaigns import admitting, applying, edits
from hfr_celery.core.campaigns.applying import Order
from hfr_celery.core.campaigns.gates import standing_of
from hfr_celery.core.campaigns.values import constants_of, with_constants
from hfr_celery.core.lifecycle import operations, states
from hfr_celery.core.model.campaigns import Campaign, Tally, Wanted
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Conclusion, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.model.wishes import Wish

AT = Conditions(1, Policy(re_run_canceled=True), {})
TEMPLATE = {"build": "@[Params.build]"}


def plan(*entries, build="rc1", written_out=False):
    """An entry is a suite, or a suite with its repeats, its priority and its gate."""
    entries = [(entry, 1, 5, "") if isinstance(entry, str) else entry for entry in entries]
    return [
        Wanted(
            Spec(
                *("node", "job", "perf", "master", {"node": "node", "suite": suite, "build": build}),
                param_inputs={} if written_out else TEMPLATE,
                params={} if written_out else {"build": build},
                repeat=repeat,
                gate=gate,
            ),
            prio,
        )
        for suite, repeats, prio, gate in entries
        for repeat in range(repeats)
    ]


class Book:
    """A campaign in memory."""

    def __init__(self, wanted):
        self.campaign, self.runs = Campaign("id", 0, name="c"), []
        self.apply(wanted)

    def difference(self, wanted, keep_finished=False):
        order = Order("plan", list(wanted), keep_finished)
        constants = constants_of(each.spec for each in wanted)
        self.campaign = replace(with_constants(self.campaign, self.runs, constants), params=wanted[0].spec.params)
        return applying.difference(self.campaign, copy.deepcopy(self.runs), order)

    def apply(self, wanted, keep_finished=False, killed_after=None):
        found = self.difference(wanted, keep_finished)
        for edit in found.edits[:killed_after]:
            stored, self.runs[edit.run.number - 1] = self.runs[edit.run.number - 1], edits.edited(edit, 1, "plan")
            assert edit.run == stored, "the store tells by the edit's own run what has changed"
        if killed_after is None:
            self.runs += map(
                copy.deepcopy, admitting.queued_runs(self.campaign, found.added, len(self.runs) + 1, 1, "")
            )
        return Counter(edit.kind for edit in found.edits) + Counter(added=len(found.added))

    def do(self, number, *actions):
        run = self.runs[number - 1]
        for action in actions:
            if action == "start" and run.state is State.QUEUED:
                states.start(run, f"{number}-{len(run.history)}", 1, "machine")
                run.current.sent_at = 1
            elif action in ("Pass", "Fail") and run.current:
                states.finish(run, Conclusion.SUCCESS, Verdict(action), 1, "ended")
            elif action == "lose" and run.current:
                states.cancel(run, AT.policy, 1, "cancelled on GitHub")
            elif action == "cancel" and run.state is not State.FINISHED:
                operations.cancel(run, AT)
            elif action == "retry":
                operations.retry(run, AT)
        return run

    def counting(self):
        return [run for run in self.runs if not run.excluded]


def work(items, *keys):
    return Counter(tuple(item.spec.inputs[key] for key in keys) for item in items)


def in_gate(item):
    return item.spec.gate


entries = st.tuples(st.sampled_from("abcd"), st.integers(1, 3), st.sampled_from([1, 5]), st.sampled_from(["", "g"]))
plans = st.tuples(st.lists(entries, min_size=1, max_size=4), st.sampled_from(["rc1", "rc2", "rc3", "rc4"]))
courses = [["start"], ["start", "Pass"], ["start", "Fail"], ["lose"], ["Pass"], ["cancel"], ["retry"]]
happenings = st.lists(st.tuples(st.integers(0, 50), st.sampled_from(courses)), max_size=10)
days = st.lists(st.tuples(happenings, plans, st.booleans(), st.none() | st.integers(0, 6)), min_size=1, max_size=4)


@settings(max_examples=150)
@given(plans, days, st.booleans())
def test_apply_is_idempotent_and_neither_repeats_nor_loses_a_wanted_run(first, week, written_out):
    def made(described):  # two steady suites keep `suite` from being a plan-wide constant
        return plan("y", "z", *described[0], build=described[1], written_out=written_out)

    book = Book(made(first))
    for happened, described, keep_finished, killed_after in week:
        for place, course in happened:
            book.do(place % len(book.runs) + 1, *course)
        wanted, before = made(described), copy.deepcopy(book.runs)
        if killed_after is not None:
            book.apply(wanted, keep_finished, killed_after)
        book.apply(wanted, keep_finished)

        assert not book.difference(wanted, keep_finished), "a second apply changes something"
        keys = ("suite",) if keep_finished else ("suite", "build")
        assert not work(wanted, *keys) - work(book.counting(), *keys), "a wanted run is lost"
        queued = [run for run in book.runs if run.state is State.QUEUED]
        assert not any(run.excluded for run in queued)
        results = [run for run in book.counting() if run.current or run.conclusion is Conclusion.SUCCESS]
        untried = [run for run in queued if not run.earlier]
        still_to_do = work(wanted, "suite", "build") - work(results, "suite", "build")
        assert not work(untried, "suite", "build") - still_to_do, "a run is repeated, or is not wanted"
        for run in book.counting():
            is_old = run.spec.inputs["build"] != described[1]
            is_only_told = written_out and (run.spec.inputs["suite"],) not in work(wanted, "suite")
            assert keep_finished or is_only_told or not is_old, "a result for an old value counts"
            assert run.other_values == (f"build={run.spec.inputs['build']}",) * is_old, "an old value is not told"
        assert work(filter(in_gate, book.counting()), "suite") == work(filter(in_gate, wanted), "suite")
        for old, new in zip(before, book.runs, strict=False):
            assert (new.attempts, new.current) == (old.attempts, old.current), "an attempt was touched"
            assert new.spec.inputs == old.spec.inputs or not old.attempts, "a result has got other values"
            assert not (keep_finished and new.excluded == "superseded" != old.excluded and old.state != "queued")


def test_a_re_spin_supersedes_results_and_gives_the_queue_the_new_value():
    for written_out in (False, True):
        book = Book(plan("a", "b", "c", written_out=written_out))
        failed, running = book.do(1, "start", "Fail"), book.do(2, "start")
        changes = book.apply(plan("a", "b", "c", build="rc2", written_out=written_out))
        assert changes == {"superseded": 2, "updated": 1, "added": 2}
        assert (failed.verdict, running.state, Tally.of(book.runs).verdict) == ("Fail", "started", "NotSet")
        assert work(book.counting(), "suite", "build") == {(suite, "rc2"): 1 for suite in "abc"}


def test_a_superseded_run_is_not_run_again():
    book = Book(plan("a", "b"))
    book.do(1, "start")
    book.apply(plan("a", "b", build="rc2"))
    assert book.do(1, "lose", "retry").state is State.FINISHED


def test_keep_finished_gives_only_the_rest_the_new_value():
    book = Book(plan("a", "b", "c"))
    book.do(1, "start", "Pass"), book.do(2, "start")
    assert book.apply(plan("a", "b", "c", build="rc2"), keep_finished=True) == {"kept": 2, "updated": 1}
    assert [run.spec.inputs["build"] for run in book.counting()] == ["rc1", "rc1", "rc2"]


def test_every_written_out_build_is_known_for_an_old_value_although_results_were_kept():
    book = Book(plan("a", "b", "c", "d", written_out=True))
    for number in (1, 2, 3):
        book.do(number, "start", "Pass")
        last = plan("a", "b", "c", "d", build=f"rc{number + 1}", written_out=True)
        book.apply(last, keep_finished=True)
    assert [run.other_values for run in book.runs] == [("build=rc1",), ("build=rc2",), ("build=rc3",), ()]
    assert book.apply(last) == {"superseded": 3, "added": 3}


def test_a_corrected_entry_takes_its_failure_out_of_the_gate_and_a_re_spin_out_of_the_verdict():
    book = Book(plan(("smoek", 1, 5, "g"), "long"))
    book.do(1, "start", "Fail")
    assert book.apply(plan(("smoke", 1, 5, "g"), "long")) == {"ungated": 1, "added": 1}
    assert ([run.number for run in book.runs if standing_of(run)], Tally.of(book.runs).verdict) == ([3], "Fail")
    assert book.apply(plan(("smoke", 1, 5, "g"), "long", build="rc2")) == {"superseded": 1, "updated": 2}
    assert Tally.of(book.runs).verdict == "NotSet"


def test_a_failure_that_is_no_longer_planned_counts_whenever_its_value_is_the_campaigns():
    for keep_finished in (False, True):
        book = Book(plan("a", "b", "bad"))
        book.do(3, "start", "Fail")
        book.apply(plan("a", "b", build="rc2"), keep_finished)
        assert Tally.of(book.runs).verdict == ("Fail" if keep_finished else "NotSet")
        book.apply(plan("a", "b"))
        assert (Tally.of(book.runs).verdict, book.runs[2].other_values) == ("Fail", ())


def test_a_changed_constant_takes_no_result_away_that_it_does_not_repeat():
    book = Book(plan("a", "b", written_out=True))
    book.do(1, "start", "Fail")
    book.apply(plan("c", "d", build="rc2", written_out=True))
    assert (Tally.of(book.runs).verdict, book.runs[0].other_values) == ("Fail", ("build=rc1",))


def test_a_gate_begins_anew_when_only_its_steps_change():
    (smoke,) = plan(("smoke", 1, 5, "g"))
    changed = Wanted(replace(smoke.spec, program="other", recipe="other steps"), 5)
    assert applying.gates_begun_anew(Book([smoke]).difference([changed])) == {"g"}


def test_an_override_holds_for_a_result_that_is_kept_and_not_for_one_that_is_restored():
    first, second = (plan(("smoke", 1, 5, "g"), "long", build=build) for build in ("rc1", "rc2"))
    book = Book(first)
    book.do(1, "start", "Fail")
    assert "g" not in applying.gates_begun_anew(book.difference(second, keep_finished=True))
    book.apply(second)
    assert "g" in applying.gates_begun_anew(book.difference(first))


def test_a_superseded_run_that_is_being_cancelled_is_repeated_when_its_value_comes_back():
    book = Book(plan("a", "b"))
    book.do(1, "start")
    book.apply(plan("a", "b", build="rc2"))
    (restoring,) = (edit for edit in book.difference(plan("a", "b")).edits if edit.kind == "restored")
    assert not edits.is_still_valid(restoring, book.do(1, "cancel"))
    assert book.apply(plan("a", "b")) == {"updated": 2}


def test_a_result_never_stands_for_another_suite():
    book = Book(plan("a", "b"))
    book.do(1, "start", "Fail")
    assert book.apply(plan("c", "b"), keep_finished=True) == {"added": 1}
    assert Tally.of(book.runs).verdict == "Fail"


def test_a_result_never_stands_for_a_run_on_another_testbed():
    def on(*testbeds):
        return [Wanted(replace(plan("a")[0].spec, wish=Wish((name,))), 5) for name in testbeds]

    book = Book(on("tb1"))
    book.do(1, "start", "Pass")
    book.apply(on("tb2", "tb1"), keep_finished=True)
    assert [(run.spec.wish.only, run.state) for run in book.runs] == [(("tb1",), "finished"), (("tb2",), "queued")]


def test_going_back_to_the_old_value_restores_its_results():
    book = Book(plan("a", "b"))
    book.do(1, "start", "Pass")
    book.apply(plan("a", "b", build="typo"))
    assert book.apply(plan("a", "b")) == {"restored": 1, "updated": 1, "withdrawn": 1}
    assert [(run.number, run.state) for run in book.counting()] == [(1, "finished"), (2, "queued")]


def test_runs_that_were_cancelled_by_hand_stop_counting_once_the_plan_drops_them():
    book = Book(plan("a", "b", "c"))
    book.do(1, "start", "Pass"), book.do(2, "cancel")
    assert not book.apply(plan("a", "b", "c"))
    assert book.apply(plan("a", "d")) == {"withdrawn": 2, "added": 1}
    assert (Tally.of(book.runs).verdict, Tally.of(book.runs).total) == ("Pass", 2)


def test_a_retry_that_is_cancelled_while_queued_leaves_the_earlier_result():
    book = Book(plan("a"))
    run = book.do(1, "start", "Fail")
    attempt = run.deciding_attempt
    for course in ([], ["start", "lose"], []):
        book.do(1, "retry", *course, "cancel")
        assert (run.state, run.verdict, run.conclusion) == ("finished", "Fail", "success")
        assert run.deciding_attempt is attempt
    assert book.do(1, "retry", "start", "Pass").verdict == "Pass"
