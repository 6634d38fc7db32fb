"""Stands in for the link to machines that have no host. Their reservations exist only as records in Redis."""

from collections.abc import Mapping

from hfr_celery.core.placement.orders import Command, Remove, Reserve
from hfr_celery.testbeds.observations import Observations


class HostlessLink:
    offered_key = None

    def __init__(self, observations: Observations) -> None:
        self._observations = observations

    def watch(self, locks: Mapping[str, str]) -> None:
        for machine in locks:
            self._observations.saw(machine, self._files_on(machine))

    async def carry_out(self, machine: str, command: Command, note: str) -> str | None:
        files = self._files_on(machine)
        if isinstance(command, Reserve) and files is None:
            self._observations.saw(machine, (command.file,))
        elif isinstance(command, Remove) and files == command.files:
            self._observations.saw(machine, None)
        return None

    def retry_now(self) -> None:
        """It is never out of sight."""

    def close(self) -> None:
        """It has nothing open."""

    def _files_on(self, machine: str) -> tuple[str, ...] | None:
        known = self._observations.machines.get(machine)
        return known.reservation.files if known and known.reservation else None
