"""Lists of runs: their filters and pages."""

import math
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from starlette.datastructures import URL, QueryParams

from hfr_celery.simulator.github.faults import ApiError
from hfr_celery.simulator.run import Run

T = TypeVar("T")

_FILTERS = ("actor", "branch", "event", "status", "created", "head_sha", "check_suite_id")
_MAX_FILTERED = 1000
_DAY = 86_400


def matching(runs: Iterable[Run], query: QueryParams, lag: float) -> list[Run]:
    """The runs that `query` asks for. Filtered lists come from a search index, which is `lag` seconds behind."""
    if not any(name in query for name in _FILTERS):
        return list(runs)
    indexed_until = time.time() - lag
    first, last = _created_range(query.get("created", "*..*"))
    found = [
        run
        for run in runs
        if run.created_at <= indexed_until
        and first <= int(run.created_at) <= last
        and query.get("status", run.status) in (run.status, run.conclusion)
        and query.get("branch", run.ref) == run.ref
        and query.get("event", "workflow_dispatch") == "workflow_dispatch"
    ]
    return found[:_MAX_FILTERED]


def paginate(items: Sequence[T], query: QueryParams, url: URL) -> tuple[Sequence[T], dict[str, str]]:
    """The page that `query` asks for, and the header that links to the others."""
    size = min(_positive(query.get("per_page", ""), default=30), 100)
    page = _positive(query.get("page", ""), default=1)
    last = math.ceil(len(items) / size)
    earlier = {"prev": page - 1, "first": 1} if page > 1 else {}
    later = {"next": page + 1, "last": last} if page < last else {}
    links = [f'<{url.include_query_params(page=number)}>; rel="{name}"' for name, number in (earlier | later).items()]
    return items[(page - 1) * size : page * size], {"link": ", ".join(links)} if links else {}


def _positive(text: str, default: int) -> int:
    return int(text) if text.isdecimal() and int(text) else default


def _created_range(text: str) -> tuple[float, float]:
    """The first and last second that a `created` filter lets through."""
    if ".." in text:
        start, _, end = text.partition("..")
        return _span(start)[0], _span(end)[1]
    moment = text.lstrip("<>=")
    first, last = _span(moment)
    ranges = {">=": (first, math.inf), ">": (last + 1, math.inf), "<=": (-math.inf, last), "<": (-math.inf, first - 1)}
    return ranges.get(text.removesuffix(moment), (first, last))


def _span(text: str) -> tuple[float, float]:
    """The first and last second of a date, of a time, or of `*`."""
    if text == "*":
        return -math.inf, math.inf
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ApiError(422, "Validation Failed") from None
    first = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return first, first if "T" in text else first + _DAY - 1
