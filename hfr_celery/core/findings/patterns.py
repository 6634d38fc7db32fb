"""How people name tests and jobs. Only * and ? are wild, since tests' names are full of square brackets."""

import fnmatch
import functools
import re
from collections.abc import Callable

from hfr_celery.core.model.jobs import Job


def fits(text: str, pattern: str) -> bool:
    return bool(_matcher(pattern)(text))


def fits_test(test: str, pattern: str) -> bool:
    """Leading suites, packages and classes can be left out."""
    return fits(test, pattern) or fits(test, f"*.{pattern}")


def fixed_part(pattern: str) -> str:
    """The longest text that all which fits must hold. Looking for that first is far quicker."""
    return max(re.split(r"[*?]", pattern), key=len)


def fits_job(job: Job, pattern: str) -> bool:
    """By its label, its name, or any one of its inputs."""
    inputs = (text for key, value in job.inputs.items() for text in (value, f"{key}={value}"))
    return any(fits(text, pattern) for text in (job.label, job.spec.name, *inputs))


@functools.lru_cache(maxsize=8192)
def _matcher(pattern: str) -> Callable[[str], object]:
    if "*" not in pattern and "?" not in pattern:
        return pattern.__eq__
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
