"""The lab's layout: which testbeds there are, and which of them share a machine."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from hfr_celery.core.model.records import Record


class Testbed(Record):
    name: str
    node: str
    host: str
    port: int
    retired: bool = False  # its file is gone, and it is watched until its machine is out of use

    @property
    def machine(self) -> str:
        return f"{self.host.lower()}:{self.port}"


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

    def testbed_name(self, machine: str, node: str | None = None) -> str:
        """What `node` calls the machine; any of its names if it does not serve that node."""
        testbeds = self.on_machine.get(machine, [])
        fitting = [testbed for testbed in testbeds if testbed.node == node] or testbeds
        return fitting[0].name if fitting else machine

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
