from hfr_celery.core.model import lab
from hfr_celery.core.model.holds import Hold, HoldPhase, Holds, WaitingHold
from hfr_celery.core.model.machines import in_sight, unreachable
from hfr_celery.core.model.policy import Policy
from hfr_celery.core.placement import holding
from hfr_celery.core.placement.lease import LEASE_SECONDS, ActingTime

HOUR = 3600
LAB = lab.Lab(lab.Testbed(name, "n", name, 22) for name in "ab")
A, B = LAB.machines_of("n")
JOB, OURS = ("job-1",), ("hold",)


class Scene:
    def __init__(self, placed=None, waiting=()):
        self.holds, self.machines = Holds(placed or {}, list(waiting)), {}

    def at(self, now, a=None, b=JOB, locked=()):
        """The holds by machine, once the machines have been seen with these files."""
        for name, files in ((A, a), (B, b)):
            earlier = self.machines.get(name)
            self.machines[name] = unreachable(earlier, "", now) if files == "off" else in_sight(earlier, files, now)
        holding.advance(self.holds, LAB, self.machines, locked, "hold", Policy(), now)
        return self.holds.placed


def granted():
    scene = Scene({A: Hold("why", 0)})
    scene.at(0, OURS)
    return scene


def test_a_four_hour_hold_behind_a_six_hour_run_lasts_four_hours():
    scene = Scene({A: Hold("why", 0, seconds=4 * HOUR)})
    assert scene.at(5 * HOUR, JOB)[A].granted_at is None
    assert scene.at(6 * HOUR, OURS)[A].until == 10 * HOUR
    assert scene.at(10 * HOUR - 1, OURS)
    assert not scene.at(10 * HOUR, OURS)


def test_a_later_hold_waits_for_its_start_and_for_the_hold_before_it():
    later = Hold("later", 0, start=HOUR)
    scene = Scene(waiting=[WaitingHold(later, A)])
    assert (scene.at(HOUR - 1), holding.kept_machines(scene.holds, LAB, (), HOUR - 1)) == ({}, set())
    scene.holds.placed[A] = Hold("first", 0, until=2 * HOUR)
    assert scene.at(HOUR, OURS)[A].reason == "first"
    assert scene.at(2 * HOUR, OURS) == {A: later}


def test_a_hold_for_a_node_spares_a_claimed_machine_and_moves_on_when_it_is_beaten():
    scene = Scene(waiting=[WaitingHold(Hold("any", 0, node="n"))])
    assert (scene.at(1, None, locked=[A]), holding.kept_machines(scene.holds, LAB, [A], 1)) == ({}, {B})
    assert list(scene.at(2, None)) == [A]
    assert list(scene.at(3, JOB, None)) == [B]


def test_a_loan_that_nobody_uses_ends_after_ten_minutes():
    scene = granted()
    assert [scene.at(now)[A].phase for now in (100, 699, 700)] == [HoldPhase.LENT, HoldPhase.LENT, HoldPhase.WANTED]


def test_a_loan_lasts_as_long_as_the_borrowers_job_and_not_the_middle_of_a_removal():
    scene = granted()
    seen = [(100, ()), (100.1, None), (200, JOB), (9 * HOUR, JOB), (9 * HOUR + 1, None), (9 * HOUR + 2, OURS)]
    phases = [scene.at(now, files)[A].phase for now, files in seen]
    assert phases == ["lent", "lent", "borrowed", "borrowed", "wanted", "in place"]


def test_a_reservation_that_a_reboot_took_is_no_loan():
    scene = granted()
    assert [scene.at(now, files)[A].phase for now, files in ((10, "off"), (90, None))] == ["in place", "wanted"]


def test_two_watchers_never_act_at_once_however_early_redis_ends_the_lease():
    for taken_at in (0.1, 2, LEASE_SECONDS):
        old, new = ActingTime(), ActingTime()
        old.renewed(asked_at=0)
        new.saw_renewal_by_other("old 1", taken_at)
        acting = []
        for now in (taken_at + tenth / 10 for tenth in range(100)):
            new.renewed(now)
            acting.append(old.includes(now) + new.includes(now))
        assert (max(acting), acting[-1]) == (1, 1)


def test_an_automatic_hold_is_never_lent_and_gives_way_to_a_person():
    mine = Hold("mine", 0, start=HOUR)
    scene = Scene({A: Hold("bad", 0, is_automatic=True)}, [WaitingHold(mine, A)])
    assert [scene.at(now, files)[A].phase for now, files in ((1, OURS), (2, None))] == ["in place", "wanted"]
    assert scene.at(HOUR, OURS) == {A: mine}
