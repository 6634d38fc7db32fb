from msgspec.structs import replace

from hfr_celery.core.model import lab as layout
from hfr_celery.core.model.health_checks import CheckResult, CheckSettings, Occasion
from hfr_celery.core.model.holds import Hold, HoldPhase, Holds
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.model.quiet import QuietWindow
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.placement import health_checks

HOUR = 3600
LAB = layout.Lab([layout.Testbed("a", "n", "a", 22)])
[MACHINE] = LAB.on_machine
POLICY = Policy(health_checks={"n": CheckSettings("link", 600, interval=6 * HOUR)})


class Scene:
    def __init__(self, hold=None):
        self.holds, self.results, self.checked_at = Holds({MACHINE: hold} if hold else {}, []), {}, []

    def begin(self, now, idle=(MACHINE,), worker="w"):
        health_checks.tend(self.holds, self.results, idle, LAB, POLICY, now)
        for hold in self.holds.placed.values():
            hold.phase = HoldPhase.IN_PLACE
        return health_checks.take(self.holds, MACHINE, worker, now)

    def play(self, hours, verdict, start=0, **options):
        for now in range(start * HOUR, (start + hours) * HOUR, 60):
            if self.begin(now, **options):
                self.checked_at.append(now / HOUR)
                result, earlier = CheckResult("w", now, verdict), self.results.get(MACHINE)
                self.results[MACHINE] = health_checks.conclude(self.holds, MACHINE, result, earlier, POLICY)
        return self


def test_only_an_idle_machine_is_checked_at_intervals():
    assert Scene().play(20, Verdict.PASS).checked_at == [0, 6, 12, 18]
    assert Scene().play(20, Verdict.PASS, idle=()).checked_at == []


def test_a_failing_machine_stays_out_is_tried_ever_more_rarely_and_returns_when_it_passes():
    scene = Scene().play(24, Verdict.FAIL)
    assert scene.checked_at == [0, 0.25, 1, 3.25, 10, 18]
    assert scene.holds.placed[MACHINE].until is None
    assert not scene.play(3, Verdict.PASS, start=24).holds.placed


def test_a_failed_machine_whose_hold_was_dropped_is_checked_before_it_gets_a_run():
    scene = Scene().play(1, Verdict.FAIL)
    scene.holds.placed.clear()
    assert scene.begin(HOUR, idle=())


def test_a_persons_hold_outlasts_a_check_whatever_its_verdict():
    for verdict in (Verdict.PASS, Verdict.FAIL):
        scene = Scene(Hold("new NIC", 0))
        health_checks.request(scene.holds, MACHINE, Occasion.ASKED, LAB, POLICY, 0)
        assert scene.play(1, verdict).checked_at == [0]
        assert scene.holds.placed == {MACHINE: Hold("new NIC", 0, phase=HoldPhase.IN_PLACE)}


def test_a_dead_workers_check_starts_over_only_after_its_steps_must_have_stopped():
    scene = Scene()
    assert scene.begin(0)
    taken_at = next(now for now in range(1, HOUR) if scene.begin(now, worker="other"))
    assert 1.375 * POLICY.lease_time < taken_at <= 2 * POLICY.lease_time


def test_an_idle_machine_is_not_checked_in_a_quiet_window_nor_just_before_it():
    policy = replace(POLICY, quiet_windows={"n": [QuietWindow(tuple(range(7)), 60, 300, "UTC")]})

    def is_checked(now):
        health_checks.tend(holds := Holds({}, []), {}, [MACHINE], LAB, policy, now)
        return bool(holds.placed)

    assert [is_checked(now) for now in (0, HOUR - 60, 2 * HOUR, 5 * HOUR)] == [True, False, False, True]
