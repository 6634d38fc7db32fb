"""The demo's lab, and the files that describe it to HFR."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hfr_celery.demo.memory import Memory
from hfr_celery.simulator import Fate, Lab, Timing

STORY = """This is the real HFR on a simulated lab: a GitHub API and three SSH machines on 127.0.0.1.
  - 2n-emr and 3n-emr share one machine, so their runs take turns.
  - Somebody else's job has a 2n-icx machine at first, and HFR works around it.
  - Somebody cancels the first 2n-icx run, and HFR runs it again.
  - An `after` step makes one run Inconclusive, and an experiment reserves a machine for itself.
"""

_MACHINES = [("2n-icx",), ("2n-icx",), ("2n-emr", "3n-emr")]
_TIMING = Timing(queue=0.2, setup=0.6, test=(3.5, 4.5), publish=0.3, retry=2)


@contextmanager
def demo_lab(folder: Path, **options: Any) -> Iterator[Lab]:
    """Writes HFR's files into `folder`, and goes on from a lab that was there before. The options go to the Lab."""
    memory_file = folder / "lab" / "memory.json"
    memory = Memory.read(memory_file)
    first_fates = iter([] if memory.runs else [Fate.CANCELLED])

    def fate(inputs: Any) -> Fate:
        return next(first_fates, Fate.PASSES) if inputs["node"] == "2n-icx" else Fate.PASSES

    shutil.copytree(Path(__file__).parent, folder, ignore=shutil.ignore_patterns("*.py", "__*"), dirs_exist_ok=True)
    lab = Lab(folder / "lab", _MACHINES, timing=_TIMING, fate=fate, **options)
    memory.restore_machines(lab)
    try:
        with lab:
            memory.restore_runs(lab)
            lab.write_topologies(folder / "topologies")
            if not memory.runs:
                lab.jobs.start_other("2n-icx", Fate.PASSES, replace(_TIMING, queue=0, setup=0, test=10))
            yield lab
    finally:
        if lab.jobs.runs:
            Memory.of(lab).write(memory_file)
