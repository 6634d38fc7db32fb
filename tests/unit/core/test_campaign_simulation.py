from hfr_celery.core.lifecycle.states import TRANSITIONS
from tests.campaign_simulation.invariants import play


def test_random_campaigns_keep_every_invariant_and_between_them_make_every_transition():
    made = set().union(*map(play, range(200)))
    assert {(source, target) for source, target in made if source is not target} == TRANSITIONS
