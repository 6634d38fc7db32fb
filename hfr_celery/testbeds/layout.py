"""Keeps the stored layout in step with the topology files."""

import dataclasses

from msgspec.structs import replace

from hfr_celery.config.testbed_file import TestbedFile
from hfr_celery.config.topology import TopologyFolder
from hfr_celery.store.connection import Store


class Layout:
    def __init__(self, store: Store, folder: str | None) -> None:
        self._store, self._folder = store, TopologyFolder(folder)
        self._files: dict[tuple[str, str, str], TestbedFile] = {}
        self._published: object = None

    def forget_published(self) -> None:
        self._published = None

    def refresh(self) -> dict[str, TestbedFile] | None:
        """The file by which each machine is reached; None if nothing has changed."""
        present, faults = self._folder.read()
        files = {(file.testbed.name, file.testbed.node, file.testbed.machine): file for file in present}
        gone = {key: file for key, file in self._files.items() if key not in files}
        # Dropping a machine that is in use would lose sight of a job, or strand an experiment's reservation.
        in_use = self._in_use({file.testbed.machine for file in gone.values()})
        for key, file in gone.items():
            if file.testbed.machine in in_use:
                files[key] = dataclasses.replace(file, testbed=replace(file.testbed, retired=True))
        if (files, faults) == self._published:
            return None
        self._store.watching.publish_layout([file.testbed for _, file in sorted(files.items())])
        problem = "\n".join(["a topology file is faulty; its last good content stays in use:", *map(str, faults[:10])])
        self._store.notices.set_problem("topology", problem if faults else None)
        self._files, self._published = files, (files, faults)
        by_machine: dict[str, TestbedFile] = {}
        for _, file in sorted(files.items()):  # a node's machines come into sight together, and are filled in one pass
            by_machine.setdefault(file.testbed.machine, file)
        return by_machine

    def _in_use(self, names: set[str]) -> set[str]:
        machines = self._store.lab.machines(names)
        reserved = {name for name, machine in machines.items() if machine.reservation and machine.problem is None}
        return reserved | self._store.lab.locks(names).keys()
