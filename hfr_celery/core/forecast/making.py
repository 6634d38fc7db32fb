"""Makes the forecast: plays the remaining runs, and sums the bookings up for each campaign and node."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hfr_celery.core.campaigns.gates import GateState
from hfr_celery.core.forecast import assumptions
from hfr_celery.core.forecast.bookings import Booking, Outset, play
from hfr_celery.core.forecast.facts import Facts, WhatIf
from hfr_celery.core.forecast.margins import duration_of, margins_of
from hfr_celery.core.forecast.pools import HeldTime, Work
from hfr_celery.core.forecast.prospects import Chance, prospect_of
from hfr_celery.core.forecast.remaining import Remaining, remaining_of
from hfr_celery.core.forecast.summary import ALL, CampaignForecast, NodeForecast
from hfr_celery.core.model import quiet
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.holds import WaitingHold
from hfr_celery.core.model.lab import Lab, Testbed


class BookedForecast(NamedTuple):
    by_campaign: dict[str, CampaignForecast]  # of the current ones, and under ALL of them together
    bookings: list[Booking]  # only of runs whose duration is known, and that are not paused
    held: list[HeldTime]

    def of(self, campaigns: Sequence[Campaign]) -> CampaignForecast:
        """Of one campaign, which may be a finished one, or of all that are current."""
        if len(campaigns) != 1:
            return self.by_campaign[ALL]
        campaign, made_at = campaigns[0], self.by_campaign[ALL].made_at
        return self.by_campaign.get(campaign.name) or CampaignForecast(
            made_at, [], campaign.deadline, [], campaign.finished_at
        )


def make_forecast(facts: Facts, what_if: WhatIf | None = None) -> BookedForecast:
    return _Forecaster(facts, what_if or WhatIf()).forecast()


class _Course(NamedTuple):
    """One way in which things may go."""

    bookings: dict[int, Booking]  # by run
    held: list[HeldTime]


class _Forecaster:
    def __init__(self, facts: Facts, what_if: WhatIf) -> None:
        self._facts, self._what_if, self._now = facts, what_if, facts.conditions.now
        self._runs = list(self._remaining())
        learned = facts.results_of_jobs({run.job for run in self._runs})
        of_jobs = {
            (job, estimate): duration_of(job, learned[job], estimate)
            for job, estimate in {(run.job, run.estimate) for run in self._runs}
        }
        self._durations = {run.candidate.number: of_jobs[run.job, run.estimate] for run in self._runs}
        self._failed_gates = {key for key, gate in facts.gates.items() if gate.state is GateState.FAILED}
        lab = facts.conditions.lab
        self._lost = {testbed.machine for testbed in lab.testbeds if testbed.name in what_if.without_testbeds}
        ours = {run.progress.machine for run in self._runs if run.progress}
        self._prospects = {
            name: prospect_of(name, facts, name in ours) for name in lab.on_machine if name not in self._lost
        }
        self._expected = self._play(Chance.FAIR)
        chances = {prospect.chance for prospect in self._prospects.values()}
        self._hopeful = self._play(Chance.SMALL) if Chance.SMALL in chances else self._expected
        self._gloomy = self._play(Chance.GOOD) if Chance.FAIR in chances else self._expected

    def forecast(self) -> BookedForecast:
        each = {
            campaign.name: self._sum_up([run for run in self._runs if run.queue.campaign == campaign.name], campaign)
            for campaign in self._facts.campaigns
        }
        together = next(iter(each.values())) if len(each) == 1 else self._sum_up(self._runs, None)
        shown = {run.candidate.number for run in self._runs if self._durations[run.candidate.number]}
        shown -= {run.candidate.number for run in self._runs if run.is_paused}
        bookings = [booking for booking in self._expected.bookings.values() if booking.run in shown]
        return BookedForecast(each | {ALL: together}, bookings, self._expected.held)

    def _remaining(self) -> Iterator[Remaining]:
        conditions = self._facts.conditions
        for run in self._facts.runs:
            if not run.current and run.prio in self._what_if.dropped_prios:
                continue
            is_on_slot = run.current is not None and conditions.slots_of(run.spec.node) is not None
            if remaining := remaining_of(run, conditions.now, is_on_slot):
                yield remaining

    def _play(self, least: Chance) -> _Course:
        """On the machines that have at least this chance."""
        outset, queued = self._outset(), []
        outset.out_of_use = self._lost | {name for name, prospect in self._prospects.items() if prospect.chance < least}
        for run in self._runs:
            number, key = run.candidate.number, (run.queue.campaign, run.gate)
            if run.gate and (gate := self._facts.gates.get(key)) and not gate.is_open:
                outset.gate_of[number] = key
            seconds = self._seconds(number)
            if progress := run.progress:
                end = progress.end(seconds, self._now)
                outset.under_way.append(Booking(number, run.queue.node, progress.machine, progress.began_at, end))
            else:
                queued.append(Work(run.candidate, seconds, run.queue))
        played = play(outset, queued)
        return _Course({booking.run: booking for booking in played.bookings}, played.held)

    def _seconds(self, number: int) -> float:
        """0 where nothing is known, so that the other runs still give a lower bound."""
        return duration.seconds if (duration := self._durations[number]) else 0.0

    def _outset(self) -> Outset:
        conditions, holds = self._facts.conditions, self._facts.holds
        slots, added = dict(conditions.policy.slots), []
        for number, node in enumerate(self._what_if.added_to_nodes):
            if node in slots and conditions.slots_of(node) is not None:
                slots[node] += 1
            else:
                added.append(Testbed(f"~added {number}", node, "added", number))
        outset = Outset(self._now, Lab([*conditions.lab.testbeds, *added]), replace(conditions.policy, slots=slots))
        outset.holds = [*(WaitingHold(hold, machine) for machine, hold in holds.placed.items()), *holds.waiting]
        outset.stretches = {name: machine.stretch for name, machine in self._facts.machines.items() if machine.stretch}
        outset.failed_gates = self._failed_gates
        return outset

    def _sum_up(self, runs: Sequence[Remaining], campaign: Campaign | None) -> CampaignForecast:
        by_node: dict[str, list[Remaining]] = defaultdict(list)
        for run in runs:
            by_node[run.queue.node].append(run)
        needed = {(queue.campaign, gate_id) for queue in {run.queue for run in runs} for gate_id in queue.needs}
        assumed = (
            *assumptions.of_dispatching(self._facts, runs),
            *assumptions.of_runs(self._facts, runs, self._durations),
            *assumptions.of_machines(self._facts, runs, self._prospects),
        )
        return CampaignForecast(
            self._now,
            [self._of_node(node, its_runs) for node, its_runs in sorted(by_node.items())],
            campaign.deadline if campaign else None,
            list(assumed) if runs else [],
            campaign.finished_at if campaign else None,
            tuple(sorted({gate_id for _, gate_id in needed & self._failed_gates})),
            sum(run.is_paused for run in runs),
        )

    def _of_node(self, node: str, runs: Sequence[Remaining]) -> NodeForecast:
        numbers = [run.candidate.number for run in runs]
        unknown = sum(self._durations[number] is None for number in numbers)
        ends = [booking.end for number in numbers if (booking := self._expected.bookings.get(number))]
        end = max(ends) if ends and unknown < len(numbers) else None
        forecast = NodeForecast(node, len(numbers), unknown, len(numbers) - len(ends), end)
        if forecast.unserved and (windows := self._facts.conditions.policy.quiet_windows.get(node)):
            unbooked = Counter(self._seconds(number) for number in numbers if number not in self._expected.bookings)
            forecast.too_long = sum(
                count
                for seconds, count in unbooked.items()
                if quiet.earliest_start(windows, seconds, self._now) is None
            )
        if forecast.finish_at is not None:
            ranges = [self._range(course, numbers) for course in (self._expected, self._hopeful, self._gloomy)]
            # A brake is as likely as not to stay on for as long again.
            brakes = assumptions.brakes_on(self._facts, (run.queue for run in runs))
            braked = max((self._now - brake.since for brake in brakes), default=0)
            forecast.earliest = min(found[0] for found in ranges if found)
            forecast.latest = max(found[1] for found in ranges if found) + braked
        return forecast

    def _range(self, course: _Course, numbers: Sequence[int]) -> tuple[float, float] | None:
        """In which the last of these runs, all of one node, ends. None if some never start."""
        if any(number not in course.bookings for number in numbers):
            return None
        in_order = sorted((course.bookings[number] for number in numbers), key=lambda booking: booking.end)
        earliest = latest = self._now
        for last in {booking.machine: booking for booking in in_order}.values():
            margins = margins_of(last, course.bookings, self._durations, self._now)
            if last.node in self._facts.conditions.policy.quiet_windows:
                margins = margins.stretched(last.end - self._now)
            earliest, latest = max(earliest, last.end - margins.earlier), max(latest, last.end + margins.later)
        return earliest, latest
