"""What the demo's lab keeps when its container is stopped. A real GitHub and real machines do not forget either."""

from pathlib import Path

import asyncssh
import msgspec

from hfr_celery.simulator import Lab


class Memory(msgspec.Struct):
    machines: list[tuple[int, bytes]] = []  # each one's port and host key
    runs: list[tuple[str, str]] = []  # each one's title and conclusion, in the order of their ids

    @classmethod
    def read(cls, file: Path) -> "Memory":
        return msgspec.json.decode(file.read_bytes(), type=cls) if file.exists() else cls()

    @classmethod
    def of(cls, lab: Lab) -> "Memory":
        """Jobs that are under way end with the lab, as cancelled."""
        return cls(
            [(machine.port, machine.host_key.export_private_key()) for machine in lab.machines],
            [(run.title, run.conclusion or "cancelled") for run in lab.jobs.runs.values()],
        )

    def write(self, file: Path) -> None:
        file.write_bytes(msgspec.json.encode(self))

    def restore_machines(self, lab: Lab) -> None:
        """Before the lab starts."""
        for machine, (port, key) in zip(lab.machines, self.machines, strict=False):
            machine.port, machine.host_key = port, asyncssh.import_private_key(key)

    def restore_runs(self, lab: Lab) -> None:
        """Once it has started."""
        lab.jobs.add_other_runs(len(self.runs))
        for run, (title, conclusion) in zip(lab.jobs.runs.values(), self.runs, strict=False):
            run.title, run.conclusion = title, conclusion
