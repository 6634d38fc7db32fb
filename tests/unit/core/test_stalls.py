"""When work counts as due and not being done."""

import pytest

from hfr_celery.core.blocking import stalls
from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions
from hfr_celery.core.lifecycle import states
from hfr_celery.core.model import lab
from hfr_celery.core.model.machines import in_sight, unreachable
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Spec, StageName
from hfr_celery.core.placement.queues import RunQueue

LAB = lab.Lab([lab.Testbed("lf_2n_icx_testbed1", "2n-icx", "host", 22)])
[MACHINE] = LAB.on_machine
FREE, DOWN = in_sight(None, None, 0), unreachable(None, "it does not answer", 0)
TAKEN = in_sight(None, ("somebody",), 0)
QUEUE = RunQueue("rls", "2n-icx", "perf@master", ())


def started(*stages):
    run = Run(1, Spec("2n-icx", "a", "perf", "master", stages=stages), 5)
    states.start(run, "0000000001", 0, MACHINE)
    return run


def after_an_hour(*, machine=FREE, active=(), block=None, held=(), startable=("2n-icx",), is_write_booked=False):
    workload, known = (
        stalls.Workload(active, [QUEUE], set(startable), {MACHINE: machine}, set(held), is_write_booked),
        {},
    )
    for now in range(0, 3600, 30):
        conditions = Conditions(now, Policy(), {block.value: Block(block, "why", 0)} if block else {}, now, lab=LAB)
        known = stalls.stalls(known, workload, conditions)
        assert now > Policy().overdue_after or not stalls.overdue(known.values(), conditions)
    return stalls.overdue(known.values(), conditions)


@pytest.mark.parametrize(
    ("situation", "words"),
    [
        ({}, "none is started"),
        ({"machine": DOWN}, "no machine that can be reached"),
        ({"block": BlockKind.ACCESS}, "no run can start: why"),
        ({"block": BlockKind.DOUBT}, "no run can start: why"),
        ({"active": [started()]}, "none is sent"),
        ({"active": [started(StageName.BEFORE)]}, "no steps worker"),
    ],
)
def test_these_are_stalls(situation, words):
    assert words in after_an_hour(**situation).text


@pytest.mark.parametrize(
    "situation",
    [
        {"machine": TAKEN},
        {"held": [MACHINE]},
        {"startable": ()},
        {"block": BlockKind.PAUSE},
        {"active": [started()], "is_write_booked": True},
    ],
)
def test_waiting_for_people_or_for_the_write_pace_is_none(situation):
    assert after_an_hour(**situation) is None
