"""What the links report, kept in order until Redis has it."""

import asyncio
import time
from collections.abc import Callable

from hfr_celery.core.model.gaps import GapRule
from hfr_celery.core.model.host_keys import OfferedKey
from hfr_celery.core.model.machines import Machine, in_sight, unreachable, unwatched
from hfr_celery.store.watching import Observation


class Observations:
    def __init__(self, watcher: str, on_change: Callable[[str], None]) -> None:
        self._watcher, self._on_change = watcher, on_change
        self.machines: dict[str, Machine] = {}
        self.unwritten: list[Observation] = []
        self.has_news = asyncio.Event()
        self.gaps = GapRule()
        self._clock_offset = 0.0

    def now(self) -> float:
        return round(time.monotonic() + self._clock_offset, 3)

    def set_clock(self, now: float) -> None:
        self._clock_offset = now - time.monotonic()

    def inherit(self, last_seen: dict[str, Machine]) -> None:
        """Carry on from an earlier watcher, so that reservations keep their age."""
        self.machines = {name: unwatched(machine, self.now()) for name, machine in last_seen.items()}

    def repeat_all(self) -> None:
        seen = ((name, machine) for name, machine in self.machines.items() if machine.watcher == self._watcher)
        self.unwritten += [Observation(name, machine, machine, self.now()) for name, machine in seen]
        self.has_news.set()

    def saw(self, machine: str, files: tuple[str, ...] | None) -> None:
        self._note(machine, in_sight(self.machines.get(machine), files, self.now(), self.gaps))

    def lost(self, machine: str, problem: str, offered_key: OfferedKey | None) -> None:
        state = unreachable(self.machines.get(machine), problem, self.now())
        state.offered_by, state.offered_key = offered_key or ("", "")
        self._note(machine, state)

    def left(self, machine: str) -> None:
        self._note(machine, unwatched(self.machines.get(machine), self.now()))

    def _note(self, name: str, state: Machine) -> None:
        state.watcher = self._watcher
        if state != (before := self.machines.get(name)):
            self.machines[name] = state
            self.unwritten.append(Observation(name, before, state, self.now()))
            self.has_news.set()
            self._on_change(name)
