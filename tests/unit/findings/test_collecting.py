"""The rules of collecting over hours, with the default settings, and the plan's `results`."""

import pytest

from hfr_celery.config.document import parse_document
from hfr_celery.config.settings import default_settings
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import collecting
from hfr_celery.core.lifecycle.collecting import Look
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.collection import Collection, Counts, Sources
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run, State
from hfr_celery.core.model.specs import Spec
from hfr_celery.planning.reading import read_batch

READ, ABSENT, DOWN = Look(Counts(1, 1)), Look(absent="404"), Look(unfetched="503")


def collect(look_at, is_stopped=lambda minute: False):
    """Returns how it ended, after how many minutes, and how many looks that took."""
    attempt = Attempt("id", 0, ended_at=1, collection=Collection())
    run = Run(1, Spec("node", "perf", "perf", results=Sources(url="u")), 5, State.FINISHED, attempts=[attempt])
    looks = 0
    for now in range(30, 3 * 24 * 3600, 30):
        conditions = Conditions(now, Policy(), {}, ticked_at=now)
        if not is_stopped(now / 60) and collecting.due(run, conditions):
            looks += 1
            if collecting.looked(run, attempt, conditions, look_at(now / 60)):
                return attempt.collection.state, now / 60, looks
    return None


@pytest.mark.parametrize(
    ("look_at", "state", "earliest", "latest"),
    [
        (lambda minute: READ, "read", 0, 1),
        (lambda minute: ABSENT if minute < 9 else READ, "read", 9, 12),
        (lambda minute: ABSENT, "none_left", 10, 14),
        (lambda minute: DOWN if minute < 55 else READ, "read", 55, 70),
        (lambda minute: DOWN, "given_up", 60, 77),
        (lambda minute: ABSENT if minute < 2 else DOWN, "given_up", 60, 80),
        (lambda minute: Look(unreadable="cut off"), "given_up", 10, 14),
        (lambda minute: Look(unreadable="too large", can_change=False), "given_up", 0, 1),
    ],
)
def test_only_an_answer_that_nothing_is_there_means_that_it_left_none(look_at, state, earliest, latest):
    ended_as, minutes, looks = collect(look_at)
    assert ended_as == state
    assert earliest <= minutes <= latest
    assert looks < 25


def test_a_weekend_in_which_hfr_is_stopped_gives_nothing_up():
    assert collect(lambda minute: DOWN if minute < 3010 else READ, lambda minute: 5 < minute < 3000)[0] == "read"


def read(results, entry=""):
    workflow = "workflows: {perf: {parameters: {results: %s}, runs: [{inputs: {node: n}%s}]}}"
    return read_batch(parse_document((workflow % (results, entry)).encode(), "plan.yaml"), default_settings(), None, {})


def test_an_entrys_results_take_the_place_of_its_workflows():
    (planned,) = read("{artifact: a}", ", results: {url: 'https://logs/@{RunId}', wait: 2}").runs
    assert planned.spec.results == Sources(url="https://logs/@{RunId}", wait=120)


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ("{}", "give an artifact, a url or a file"),
        ("{url: '@{LogURL}/r'}", "the nearest known one is 'LogUrl'"),
        ("{url: '@{LogUrl}/r'}", "needs run_log_url"),
        ("{url: 'https://logs/@[Params.build]'}", "give --param build=VALUE"),
        ("{url: 'https://me:hunter2@logs/r'}", "a password written here would be stored"),
        ("{url: out/junit.xml}", "a path goes under `file`"),
        ("{file: junit.xml}", "this run has no such steps"),
    ],
)
def test_results_that_could_never_be_found_are_refused(results, cause):
    (fault,) = read(results).faults
    assert cause in str(fault)
