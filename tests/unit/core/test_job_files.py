import pytest

from hfr_celery.core.lifecycle.job_files import own_files, own_stays
from hfr_celery.core.model.attempts import Attempt, WorkflowRun
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec
from hfr_celery.core.model.stays import Stay

ENDED = WorkflowRun(42, status="completed", updated_at="1970-01-01T00:10:00Z")


@pytest.mark.parametrize(
    ("seen", "own"),
    [
        ({"ticket-42": 50}, []),
        ({"ticket-42": 700}, []),
        ({"nightly-42": 700}, ["nightly-42"]),
        ({"perf-42": 50}, ["perf-42"]),
        ({"other-42": 200, "ticket-42": 300}, ["other-42"]),
        ({"ticket-42": 200, "nightly-42": 300}, ["nightly-42"]),
    ],
)
def test_a_file_is_a_jobs_by_its_name_or_by_being_the_first_in_its_life(seen, own):
    stays = [Stay("m", since, files=(file,)) for file, since in seen.items()]
    attempt = Attempt("1", 100, sent_at=100, github=ENDED, stays=stays)
    run = Run(1, Spec("n", "nightly", "perf.yml"), 5, attempts=[attempt])
    assert [stay.files[0] for stay in own_stays(run, attempt, stays)] == own
    assert set(own_files(run, attempt)) == {"nightly-42", "perf-42", *own}
