import pytest

from hfr_celery.core.campaigns import admitting, naming
from hfr_celery.core.campaigns.admitting import Start
from hfr_celery.core.model.campaigns import Campaign, PlanSummary


def plan(work="work", terms="terms", source="plan.yaml", deadline=None):
    return PlanSummary(source, work, terms, {}, deadline, False)


def campaign(name, of=None, **more):
    return admitting.with_plan_added(Campaign(name, 0, name=name, **more), of or plan())


@pytest.mark.parametrize(
    ("given", "unfinished", "is_named", "start"),
    [
        (plan(), 3, False, Start.RESUME),
        (plan(terms="later deadline"), 3, False, Start.REFUSE_EDITED),
        (plan(work="other"), 3, False, Start.REFUSE_OTHER),
        (plan(work="other"), 0, True, Start.REFUSE_OTHER),
        (plan(work="other"), 0, False, Start.BEGIN),
    ],
)
def test_hfr_run_resumes_only_the_very_same_plan(given, unfinished, is_named, start):
    assert admitting.how_to_start(given, campaign("a"), unfinished, is_named=is_named, new=False) is start


def test_work_without_a_name_is_not_guessed_into_one_of_several_named_campaigns():
    a, b = campaign("a", is_named=True), campaign("b", plan("more", source="b.yaml"), is_named=True)
    unnamed = campaign("c", plan("third", source="c.yaml"))
    assert [admitting.joined(live, None) for live in ([a], [a, b], [a, unnamed, b])] == [a, None, unnamed]
    assert [admitting.meant_by(given, [a, b]) for given in (plan(), plan("edited", source="b.yaml"))] == [a, b]


def test_more_work_can_only_bring_the_deadline_forward():
    begun = campaign("a", plan(deadline=10))
    assert [admitting.with_plan_added(begun, plan(deadline=time)).deadline for time in (5, 20, None)] == [5, 10, 10]


@pytest.mark.parametrize("source", ["plans/my release.yaml", "/dev/stdin", "...", "ü" * 300 + ".yml"])
def test_a_made_up_name_is_valid_and_free(source):
    first = naming.name_from(source, "2027-01-31", lambda name: False)
    assert naming.campaign_name(naming.name_from(source, "2027-01-31", {first}.__contains__)) == f"{first}-2"
