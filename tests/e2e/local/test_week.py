"""A release manager's week, through the real commands and workers."""

import pytest

from hfr_celery.simulator import Fate
from tests.sites import entry, plan, suites
from tests.waiting import wait_until

BUILD = "@[Params.build]"
DIES_IN_MID_APPLY = """
import os
from hfr_celery.cli.app import main
from hfr_celery.service.campaigns import applying
from hfr_celery.store.transactions import Transaction

applying._CHUNK, commit = 10, Transaction.commit
Transaction.commit = lambda transaction: (commit(transaction), os.kill(os.getpid(), 9))
main()
"""


def release(site, *more, **top):
    smoke = entry(suite="#smoke", note=BUILD, id="smoke")
    site.plan(smoke, *(entry(suite=suite, note=BUILD, needs=["smoke"]) for suite in more), campaign="rls", **top)


def ran(site):
    return [(job.inputs["suite_gen_params"], job.inputs.get("note")) for job in site.lab.jobs.dispatched]


def on_machine(site, place):
    wait_until(lambda: len(site.lab.jobs.dispatched) > place and site.lab.jobs.dispatched[place].testbed, 90)
    return site.lab.jobs.dispatched[place]


@pytest.mark.timeout(480)  # it starts a dozen commands
def test_a_week_with_a_failed_gate_a_re_spin_a_kill_a_second_branch_and_a_top_up(make_site):
    site = make_site(lab={"fate": Fate.HELD}, require_results=False)  # its failures take no time

    # Friday: the smoke test fails, and guards the rest until its retry passes.
    release(site, "#a", "#b", suites(20), deadline="2099-01-01")
    run = site.start("run", "--param", "build=rc1")
    on_machine(site, 0).finish("failure")
    wait_until(lambda: "the gate smoke of rls has failed" in run.output, 90)
    site.hfr("retry", "--gate", "smoke", "--yes")
    on_machine(site, 1).finish("success")
    on_machine(site, 2).finish("failure")
    old_build = on_machine(site, 3)

    # Monday: a re-spin with a shorter plan. The command is killed while it withdraws the 20 coverage runs.
    release(site, "#a", "#b", "#c", deadline="2099-02-01")
    respin = ("apply", "--param", "build=rc2")
    assert site.call("python", "-c", DIES_IN_MID_APPLY, *respin, "--yes").returncode == -9
    wait_until(
        lambda: site.read(
            lambda store: (
                store.runs.tally().overall["withdrawn"] == 20 and not store.campaigns.get("rls").applying_since
            )
        ),
        90,
    )
    assert "Nothing to change" in site.hfr(*respin).stdout

    # Tuesday: another branch has a verdict of its own, and its turn comes first.
    site.write("other.yaml", plan(entry(suite="#other")))
    site.hfr("submit", "other.yaml", "--campaign", "stable")
    old_build.finish("failure")
    on_machine(site, 4).finish("failure")
    assert site.hfr("wait", "--campaign", "stable", code=1).stdout.startswith("stable: Finished 1 run")

    # Wednesday: one run is wanted first, and the rest passes.
    site.hfr("prio", "--first", "--input", "suite_gen_params=#c")
    site.lab.jobs.fate = Fate.PASSES
    on_machine(site, 5).finish("success")
    assert run.wait() == 0, run.output
    assert ran(site) == [
        *((suite, "rc1") for suite in ("#smoke", "#smoke", "#a", "#b")),
        ("#other", None),
        *((suite, "rc2") for suite in ("#smoke", "#c", "#a", "#b")),
    ]
    assert {(record["campaign"], record["verdict"]) for record in site.records() if not record["excluded"]} == {
        ("rls", "Pass")
    }
    junit = site.hfr("report", "--format", "junit").stdout
    assert (junit.count("<testcase"), "<failure" in junit) == (4, False)

    # Thursday: an edit is not passed over, and a top-up loses nothing.
    release(site, "#a", "#b", "#c", deadline="2099-03-01")
    assert "`hfr apply` makes it match" in site.hfr("run", "--param", "build=rc2", code=2).stderr
    assert "begin the new campaign other-" in site.hfr("submit", "other.yaml").stdout
    site.hfr("cancel", "--all", "--reason", "meant for stable", "--yes")
    assert "meant for stable" in site.hfr("report").stdout
    listed = [(c["name"][:6], c["verdict"], c["withdrawn"], c["superseded"]) for c in site.json("campaigns")]
    assert listed == [("rls", "Pass", 20, 3), ("stable", "Fail", 0, 0), ("other-", "Cancel", 0, 0)]
    assert [run["verdict"] for run in site.json("runs", "--campaign", "rls", "--state", "superseded")] == [
        "Pass",
        "Fail",
        "Fail",
    ]
