import pytest

from hfr_celery.core.lifecycle.states import TRANSITIONS
from tests.campaign_simulation.invariants import play


@pytest.mark.parametrize("seed", [1043, 5692])
def test_a_quick_failure_has_no_result_although_github_could_not_be_read_for_a_while(seed):
    assert play(seed)


def test_random_campaigns_keep_every_invariant_and_between_them_make_every_transition():
    made = set().union(*map(play, range(200)))
    assert {(source, target) for source, target in made if source is not target} == TRANSITIONS
