"""The private Redis's files are lost, or are replaced by older ones, while HFR is stopped."""

import shutil

import pytest

from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until


@pytest.mark.parametrize("loss", ["the state folder is rolled back", "only an old export is left"])
def test_the_next_hfr_run_finds_on_github_what_was_forgotten(make_site, loss):
    site = make_site(lab={"fate": Fate.HELD}, settle_time=60)
    jobs, state, exports, old = site.lab.jobs, site.folder / ".hfr", site.folder / "oper", site.folder / "old"
    site.plan(entry(suite=suites(4)))
    running = site.start("run")
    wait_until(lambda: (exports / "data.json").exists() and site.records()[0]["data"]["hfr_status"] == "running", 90)
    shutil.copytree(state / "redis", old / "redis")
    exported = (exports / "data.json").read_bytes()
    for index in (0, 1):
        jobs[index].finish()
        wait_until(lambda index=index: jobs.dispatched[index + 1 :] and jobs[index + 1].testbed, 90)
    running.process.terminate()
    running.wait()

    shutil.rmtree(state)
    (exports / "data.json").write_bytes(exported)
    if "rolled back" in loss:
        old.rename(state)
    jobs.fate = Fate.PASSES
    jobs[2].finish()
    output = site.hfr("run").stdout

    if "rolled back" in loss:
        assert "HFR has found 2 forgotten runs on GitHub" in output
    assert [job.inputs["suite_gen_params"] for job in jobs] == suites(4)
    assert sorted(row["HFR ID"] for row in site.rows()) == sorted(job.hfr_id for job in jobs)
