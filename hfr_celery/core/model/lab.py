"""The lab's layout: which testbeds there are, and which of them share a machine."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec import field

from hfr_celery.core.model.records import Record

SSH_PORT = 22
USUAL_LOCK = "/tmp/reservation_dir"
_HOSTLESS = "no-host/"  # has no colon, so no address begins like it


def address_of(host: str, port: int) -> str:
    return f"{host.lower()}:{port}"


def is_hostless(machine: str) -> bool:
    """The machine has no shell to reserve it on, so it is locked in Redis alone."""
    return machine.startswith(_HOSTLESS)


class Testbed(Record):
    """A topology file, as one node sees it. A file with several nodes gives one for each, all of the same name."""

    name: str
    node: str
    host: str  # empty if it has none
    port: int
    retired: bool = False  # its file is gone, and it is watched until its machine is out of use
    lock: str = USUAL_LOCK  # the directory on the host whose making reserves the machine
    variables: dict[str, str] = field(default_factory=dict)  # its file's, except those named like secrets

    @property
    def address(self) -> str:
        return address_of(self.host, self.port)

    @property
    def machine(self) -> str:
        """The key of what gets reserved. Testbeds with one address and lock share it."""
        if not self.host:
            return _HOSTLESS + self.name
        return self.address if self.lock == USUAL_LOCK else self.address + self.lock

    @property
    def all_variables(self) -> dict[str, str]:
        """What inputs and steps can use as `@{name}`."""
        lock = self.lock if self.host else ""
        return {**self.variables, "Testbed": self.name, "TestbedHost": self.host, "TestbedLock": lock}


class Lab:
    def __init__(self, testbeds: Iterable[Testbed] = ()) -> None:
        self.testbeds = sorted(testbeds, key=lambda testbed: testbed.name)
        self.on_machine: dict[str, list[Testbed]] = {}
        self._picking_order: dict[str, dict[str, None]] = defaultdict(dict)
        for testbed in self.testbeds:
            self.on_machine.setdefault(testbed.machine, []).append(testbed)
            if not testbed.retired:
                self._picking_order[testbed.node][testbed.machine] = None

    @property
    def nodes(self) -> list[str]:
        return list(self._picking_order)

    def machines_of(self, node: str) -> list[str]:
        """In the order in which a job tries them."""
        return list(self._picking_order.get(node, ()))

    def testbed_on(self, machine: str, node: str | None = None) -> Testbed | None:
        """The machine as `node` sees it; any of its testbeds if it does not serve that node."""
        testbeds = self.on_machine.get(machine, [])
        return next(iter([testbed for testbed in testbeds if testbed.node == node] or testbeds), None)

    def testbed_name(self, machine: str, node: str | None = None) -> str:
        return testbed.name if (testbed := self.testbed_on(machine, node)) else machine

    def pool_of(self, node: str) -> tuple[str, ...]:
        """The nodes that share machines with `node`, directly or through others. Pools are scheduled apart."""
        return self._pools.get(node, (node,))

    @cached_property
    def _pools(self) -> dict[str, tuple[str, ...]]:
        pools: dict[str, tuple[str, ...]] = {}
        for testbeds in self.on_machine.values():
            sharing = {pools.get(testbed.node, (testbed.node,)) for testbed in testbeds}
            merged = tuple(sorted({node for pool in sharing for node in pool}))
            pools.update(dict.fromkeys(merged, merged))
        return pools
