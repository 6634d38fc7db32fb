"""Two finished campaigns with tests, for the API's and the page's tests."""

from hfr_celery.simulator import Fate
from tests.result_files import junit
from tests.sites import entry


def play_two_campaigns(engine):
    files = iter(
        [
            *[{"<b>rate</b>": "passed", "link": "failed", "old": "passed"}] * 2,
            *({"<b>rate</b>": "failed", "link": "passed", "flaky": outcome} for outcome in ("passed", "failed")),
        ]
    )
    engine.lab.jobs.fate = Fate.PASSES
    engine.lab.jobs.artifacts = lambda job: {"junit": {"a.xml": junit(next(files), "<img src=x>")}}
    engine.start()
    for name, branch in (("rc1", "rls2602"), ("rc2", "rls2606")):
        planned = entry(repeat=2, results={"artifact": "junit"})
        planned["inputs"]["branch"] = branch
        engine.submit(planned, campaign=name)
        engine.finish()
