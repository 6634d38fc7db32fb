"""Says briefly what a long queue or a long list of faults holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hfr_celery.core.labels import unnamed_inputs
from hfr_celery.errors import Fault
from hfr_celery.planning.batch import Planned

_EXAMPLES = 3


class JobSummary(NamedTuple):
    node: str
    prios: str
    name: str
    runs: int
    inputs: str


def by_job(runs: Iterable[Planned]) -> Iterator[JobSummary]:
    """One for each node and name, with the values of the inputs that the name does not show."""
    jobs: dict[tuple[str, str], list[Planned]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.spec.node):
        jobs[run.spec.node, run.spec.name].append(run)
    for (node, name), its_runs in jobs.items():
        values: dict[str, dict[str, None]] = defaultdict(dict)
        for run in its_runs:
            for key, value in unnamed_inputs(run.spec).items():
                values[key][value] = None
        prios = ", ".join(map(str, sorted({run.prio for run in its_runs})))
        inputs = " ".join(f"{key}={_some_of(list(each), ' | ')}" for key, each in values.items())
        yield JobSummary(node, prios, name, len(its_runs), inputs)


def by_cause(faults: Iterable[Fault | str]) -> Iterator[Fault | str]:
    """Each cause once, at the first of its lines."""
    alike: dict[Fault | str, list[Fault | str]] = defaultdict(list)
    for fault in dict.fromkeys(faults):
        alike[fault._replace(line=None) if isinstance(fault, Fault) else fault].append(fault)
    for first, *others in alike.values():
        lines = [str(other.line) for other in others if isinstance(other, Fault) and other.line]
        if isinstance(first, Fault) and lines:
            also = f"also on {'lines' if lines[1:] else 'line'} {_some_of(lines, ', ')}"
            yield first._replace(cause=f"{first.cause} ({also})")
        else:
            yield first


def _some_of(items: Sequence[str], separator: str) -> str:
    rest = len(items) - _EXAMPLES
    return separator.join(items) if rest < 2 else f"{separator.join(items[:_EXAMPLES])} and {rest:,} more"
