from datetime import date

import pytest

from hfr_celery.config.waivers import read_waivers
from hfr_celery.core.findings import comparison
from hfr_celery.core.findings.patterns import fits_test
from hfr_celery.core.findings.rows import grouped, rows_of
from hfr_celery.core.findings.suspects import suspects
from hfr_celery.core.findings.waivers import Excuses, Waiver
from hfr_celery.errors import InputError
from tests.unit.findings.campaigns import campaign, job

TODAY = date(2027, 3, 1)


@pytest.mark.parametrize(
    ("letters", "machines", "finding"),
    [
        ("ppp", "aab", "passes"),
        ("ps-", "aab", "passes"),
        ("sss", "aab", "skipped"),
        ("FFF", "aab", "fails"),
        ("FF-", "aab", "fails"),
        ("FFs", "aab", "fails"),
        ("FFp", "aab", "fails_on_testbed"),
        ("FFsp", "aaab", "fails_on_testbed"),
        ("FFFp", "?aab", "fails_on_testbed"),
        ("Fpp", "abb", "flaky"),  # once proves nothing
        ("FFpp", "aaab", "flaky"),  # not always on that machine
        ("FFFFp", "aabbc", "flaky"),  # on two machines
        ("FFp", "??b", "flaky"),
        ("FFp", "aa?", "flaky"),
        ("prp", "aab", "flaky"),
    ],
)
def test_a_tests_finding_across_repeats(letters, machines, finding):
    jobs = campaign(job({"t": letters, "other": "p" * len(letters)}, machines))
    _, row = rows_of(jobs, None, every=True)
    assert row.finding == finding
    assert (row.passed, row.failed, row.skipped) == (sum(map(letters.count, "pr")), *map(letters.count, "Fs"))
    assert row.testbed == ("tb-a" if finding == "fails_on_testbed" else None)
    assert list(rows_of(jobs, None)) == ([] if finding == "passes" else [row])
    assert jobs[0].findings.counts.total() == 2


def test_suites_that_share_a_name_are_jobs_of_their_own():
    jobs = campaign(job({"t": "pp"}, dut="vpp"), job({"t": "FF"}, suite="ndrpdr", dut="vpp"))
    rows = [(row.job, row.finding) for row in rows_of(jobs, None, every=True)]
    assert rows == [("perf suite=mrr", "passes"), ("perf suite=ndrpdr", "fails")]


def test_failures_with_one_cause_read_as_one():
    jobs = [
        job({f"t{n}": "F" for n in range(100)}, message=f"lost {n * 1.5} of 0x{n}f", suite=str(n)) for n in range(4)
    ]
    groups = grouped(rows_of(campaign(job({"a": "s", "b": "F"}, message="no link"), *jobs), None))
    assert [(group.first.finding, len(group.rows)) for group in groups] == [
        ("fails", 400),
        ("fails", 1),
        ("skipped", 1),
    ]
    assert (len(groups[0].tests), groups[0].failed_runs, groups[0].messages_differ) == (100, [2, 3, 4, 5], True)


@pytest.mark.parametrize(
    ("letters", "machines", "waived", "is_suspect"),
    [
        ("FpFpF", "ababa", "", True),
        ("FpFpF", "ababa", "t", False),
        ("FpFp", "abab", "", False),  # too few runs
        ("FpFF", "abaa", "", False),  # too few passes
        ("FFFFF", "ababa", "", False),  # a broken build
        ("FpFpF-", "ababaa", "", False),  # its latest run has no failure
    ],
)
def test_a_machine_is_suspect_only_on_strong_evidence(letters, machines, waived, is_suspect):
    jobs = campaign(job({"t": letters, "other": "p" * len(letters)}, machines))
    found = suspects(jobs, Excuses([Waiver(test=waived, reason="r", ticket="T-1")], TODAY))
    assert [(suspect.machine, suspect.tests) for suspect in found] == [("a", ["t"])] * is_suspect


def changes(old, new, **options):
    rows = comparison.compared_rows(comparison.paired(old, new), None, **options)
    return {row.test: row.change for row in rows}


def test_changes_across_branches():
    before = {"broke": "pp", "worse": "pF", "mended": "FF", "hidden": "FF", "still": "FF", "gone": "pp", "same": "pp"}
    after = {"broke": "pF", "worse": "FF", "mended": "pp", "hidden": "ss", "still": "FF", "new": "pp", "same": "pp"}
    old, new = campaign(job(before, branch="rls2602")), campaign(job(after, branch="rls2606"))
    told = {name: name for name in ("broke", "mended", "gone", "new")} | {
        "worse": "broke",
        "hidden": None,
        "still": None,
    }
    assert changes(old, new) == told
    assert changes(old, new, every=True) == told | {"same": None}


def test_a_job_that_has_not_run_yet_is_not_gone_but_one_that_left_the_plan_is():
    old = campaign(job({"waits": "p"}), job({"left": "p"}, suite="soak"))
    assert changes(old, campaign(job({}), job({"came": "F"}, node="2n-spr"))) == {"left": "gone", "came": "new"}


def test_a_job_is_the_same_after_a_re_spin():
    old, new = campaign(job({"t": "p"}, build="rc1")), campaign(job({"t": "F"}, build="rc2"))
    for (tested,) in (old, new):
        tested.job.spec.param_inputs = {"build": "@[Params.build]"}
    assert changes(old, new) == {"t": "broke"}


def test_each_of_two_branches_is_compared_with_itself():
    both = [job({"t": "F"}, branch="rls2602"), job({"t": "p"}, branch="rls2606")]
    assert changes(campaign(*both), campaign(*reversed(both))) == {"t": None}


def test_only_durations_that_moved_a_lot_are_named():
    old = campaign(*(job({"t": "p"}, suite=name, hours=4) for name in "abc"))
    new = campaign(*(job({"t": "p"}, suite=name, hours=hours) for name, hours in zip("abc", (4.5, 6, 1), strict=True)))
    moves = comparison.duration_moves(comparison.paired(old, new))
    assert [(move.job, move.new_seconds / 3600) for move in moves] == [("perf suite=c", 1), ("perf suite=b", 6)]


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [("test_rate[64]", True), ("lab.test_rate[*]", True), ("*rate*", True), ("rate[64]", False), ("test_rate", False)],
)
def test_a_pattern_takes_brackets_as_they_are(pattern, fits):
    assert fits_test("lab.test_rate[64]", pattern) is fits


def test_a_waiver_excuses_only_what_all_of_its_patterns_fit():
    jobs = campaign(job({"a": "F", "b": "F", "ok": "p"}), job({"a": "F"}, suite="soak"), job({"a": "F"}, node="3n"))
    fitting, mended, ended = (
        Waiver(test="a", job="suite=mrr", node="2n-*", reason="r", ticket="T-1", until=TODAY),
        Waiver(test="ok", reason="r", ticket="T-2"),
        Waiver(test="b", reason="r", ticket="T-3", until=date(2027, 2, 28)),
    )
    excuses = Excuses([fitting, mended, ended], TODAY)
    assert [row.waiver for row in rows_of(jobs, excuses, every=True)] == [fitting, None, None, None, None]
    assert (excuses.unused, excuses.expired) == ([mended], [ended])


@pytest.mark.parametrize("head", ["waivers:\n", "# known\n"])
def test_the_file_with_or_without_its_key(tmp_path, head):
    (path := tmp_path / "w.yaml").write_text(f"{head}- {{test: 64B*, reason: slow, ticket: 0123, until: 2027-03-01}}")
    assert read_waivers(path) == [Waiver(test="64B*", reason="slow", ticket="0123", until=TODAY, line=2)]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{reason: r, ticket: t}", "needs a test, a job or a node"),
        ("{test: , reason: r, ticket: t}", "'test' has no value"),
        ("{test: a, reason: r}", "'ticket' is missing"),
        ("{test: a, reason: r, ticket: t, until: 01/02/2027}", "write it as 2027-01-31"),
    ],
)
def test_a_slip_in_the_file_is_named_with_its_line(tmp_path, entry, cause):
    (path := tmp_path / "w.yaml").write_text(f"\n\n- {entry}")
    with pytest.raises(InputError, match=rf"w\.yaml:3: .*{cause}"):
        read_waivers(path)
