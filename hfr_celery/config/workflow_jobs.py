"""What a workflow's file says of its jobs: how long they may run, and which of them exclude each other."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_DEFAULT_MINUTES = 360
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_INDEX = re.compile(r"\[\s*'([\w-]+)'\s*\]")
_LITERAL_OR_VARIABLE = re.compile(r"'[^']*'|([a-z]+(?:\.[\w-]+)+)")
_MAY_SKIP_DISPATCHES = re.compile(r"inputs|github\.(event|ref)")


@dataclass(frozen=True)
class ConcurrencyGroup:
    written: str
    job: str  # empty: it is the whole workflow's
    queues_all: bool  # otherwise a newer run cancels an older one
    is_conditional: bool  # its job may be skipped

    def name(self, value_of: Callable[[str], str | None]) -> str | None:
        """Equal for runs that share the group. None if a variable in it has no value that two runs could share.

        Expressions are not evaluated: runs are taken to differ in one if they differ in any of its variables.
        """
        parts = _EXPRESSION.split(self.written.lower())
        for index in range(1, len(parts), 2):
            expression = _INDEX.sub(r".\1", parts[index]).strip()
            variables = [found for found in _LITERAL_OR_VARIABLE.findall(expression) if found]
            values = [value_of(variable) for variable in variables]
            if None in values:
                return None
            parts[index] = str(values[0]) if variables == [expression] else f"{expression}{values}"
        return "".join(parts).lower()


def concurrency_groups(workflow: Mapping[str, Any]) -> Iterator[ConcurrencyGroup]:
    for job, holder in (("", workflow), *_jobs(workflow).items()):
        declared = holder.get("concurrency")
        settings = declared if isinstance(declared, dict) else {"group": declared}
        if written := settings.get("group"):
            cancels = str(settings.get("cancel-in-progress")).lower() == "true"
            queues_all = settings.get("queue") == "max" and not cancels
            is_conditional = bool(_MAY_SKIP_DISPATCHES.search(str(holder.get("if"))))
            yield ConcurrencyGroup(str(written), job, queues_all, is_conditional)


def time_limit(workflow: Mapping[str, Any]) -> float | None:
    """Seconds, of the job that may run longest. None if an expression or another workflow decides."""
    jobs = _jobs(workflow).values()
    if not jobs or any("uses" in job for job in jobs):
        return None
    try:
        minutes = max(float(job.get("timeout-minutes") or _DEFAULT_MINUTES) for job in jobs)
    except (ValueError, TypeError):
        return None
    return minutes * 60 if 0 < minutes < math.inf else None


def _jobs(workflow: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    jobs = workflow.get("jobs")
    return {name: job for name, job in jobs.items() if isinstance(job, dict)} if isinstance(jobs, dict) else {}
