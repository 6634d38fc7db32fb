"""A young server, whose run ids are as small as the runs' own numbers."""

from hfr_celery.service.commands import operating
from hfr_celery.simulator import Fate
from tests.sites import entry, suites


def test_a_number_names_the_run_that_has_it_and_only_else_the_one_with_that_id_on_github(make_engine):
    engine = make_engine([("2n-icx",)] * 2, {"fate": Fate.HELD, "first_run_id": 3}).start(entry(suite=suites(3)))
    by_github_id = {engine.reaches("running", number).attempts[0].github.id: number for number in (1, 2)}
    assert by_github_id.keys() == {3, 4}

    engine.site.hfr("cancel", "3", "--yes")

    assert [run.state for run in engine.runs()] == ["running", "running", "finished"]
    assert [run.attempts[0].stop for run in engine.runs()[:2]] == [None, None]
    assert operating.find_run(engine.context, "4").number == by_github_id[4]
