"""Where a run may go, when HFR picks its machine."""

from collections.abc import Iterable
from typing import NamedTuple

from hfr_celery.core.model.lab import Lab


class Wish(NamedTuple):
    """Testbeds, by name. A name stands for its machine, whichever node's name it is."""

    only: tuple[str, ...] = ()  # empty if any of the node's will do
    avoid: tuple[str, ...] = ()
    failed_on: tuple[str, ...] = ()  # where it has had no result; avoided while there is another machine

    def allowed(self, lab: Lab, node: str) -> list[str]:
        """The node's machines that it may use, in the node's order."""
        machines = lab.machines_of(node)
        if self.only:
            machines = [machine for machine in machines if is_named(lab, machine, self.only)]
        return [m for m in machines if not is_named(lab, m, self.avoid)] if self.avoid else machines


def is_named(lab: Lab, machine: str, names: Iterable[str]) -> bool:
    return any(testbed.name == name for name in names for testbed in lab.on_machine[machine])
