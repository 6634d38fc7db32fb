"""A machine: the testbeds that share it, its reservation, and the record of who used it."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hfr_celery.simulator.host import Host
from hfr_celery.simulator.loop import LoopThread, on_loop


@dataclass(eq=False)
class Use:
    """One reservation, from its making to its removal."""

    holder: str | None  # the name of the file in the directory
    start: float
    end: float | None = None
    over_ssh: bool = False  # made by a client's command
    removed_over_ssh: bool = False


class Machine(Host):
    def __init__(
        self, loop: LoopThread, number: int, nodes: Sequence[str], folder: Path, address: str, port: int, password: str
    ) -> None:
        self.name = f"machine{number:03}"
        super().__init__(loop, folder / self.name / "reservation_dir", address, port, password)
        self.testbeds = {node: f"lf_{node.replace('-', '_')}_testbed{number:03}" for node in nodes}
        self.uses: list[Use] = []
        self.testing: set[int] = set()  # the ids of the jobs at work on it
        self.faulty = False  # jobs fail early on it
        self.uncalibrated = False  # jobs that picked it give it back, and try the next; those given it fail early

    def __repr__(self) -> str:
        return f"<{self.name} of {', '.join(self.testbeds)}>"

    @property
    def reserved(self) -> bool:
        return self.reservation_dir.exists()

    @property
    def holder(self) -> str | None:
        """The name of the reservation's file, if there is one."""
        try:
            return min((file.name for file in self.reservation_dir.iterdir()), default=None)
        except FileNotFoundError:
            return None

    @on_loop
    def reserve(self, holder: str | None = None) -> Use:
        """Reserve by the lab's protocol, with any file name or none. Raises FileExistsError if somebody else has."""
        self.reservation_dir.mkdir()
        if holder:
            (self.reservation_dir / holder).touch()
        self._end_use(over_ssh=True)  # one still open was removed by a command that has yet to end
        self.uses.append(Use(holder, time.time()))
        return self.uses[-1]

    @on_loop
    def release(self, holder: str | None = None) -> None:
        """Remove the reservation: whatever it is, or only if it is still `holder`'s."""
        self._update_record()
        if holder is None or holder == self.holder:
            self._end_use(over_ssh=False)
            shutil.rmtree(self.reservation_dir, ignore_errors=True)

    @on_loop
    def reservation(self) -> Use | None:
        self._update_record()
        return self._open_use

    @on_loop
    def reboot(self) -> None:
        """Empty /tmp and cut the connections. A job that is testing carries on without its reservation."""
        self.release()
        self.drop_connections()

    def topology(self, node: str) -> dict[str, object]:
        """The content of a testbed's file, in CSIT's format."""
        login = {"host": self.address, "port": self.port, "username": self.username, "password": self.password}
        return {
            "metadata": {"version": 0.1, "tags": ["hw", node]},
            "nodes": {"TG": {"type": "TG", "subtype": "TREX", **login, "interfaces": {}}},
        }

    @property
    def _open_use(self) -> Use | None:
        return self.uses[-1] if self.uses and self.uses[-1].end is None else None

    def _update_record(self) -> None:
        """Bring the record in line with whatever clients have done to the directory."""
        use, reserved, holder = self._open_use, self.reserved, self.holder
        if use and reserved and use.holder in (None, holder):
            use.holder = holder  # the file may come by a later command than the directory
            return
        self._end_use(over_ssh=True)
        if reserved:
            self.uses.append(Use(holder, time.time(), over_ssh=True))

    def _end_use(self, *, over_ssh: bool) -> None:
        if use := self._open_use:
            use.removed_over_ssh = over_ssh
            use.end = time.time()
