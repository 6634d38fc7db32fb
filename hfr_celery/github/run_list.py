"""Reads many runs at once, from the repository's list of runs.

The list is the unfiltered one, since filtered lists come from an index that can be days late.
"""

import math
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec

from hfr_celery.core.model.attempts import WorkflowRun
from hfr_celery.github.transport import Transport, decoded

FEW_RUNS = 6  # these are read more cheaply by their ids
_PER_PAGE = 100
_PAGES_AT_ONCE = 5
_MAX_PAGES = 20
_RUNS_WORTH_A_PAGE = 4


class ListPage(msgspec.Struct):
    workflow_runs: list[WorkflowRun]


class _Remembered(NamedTuple):
    etag: str
    runs: list[WorkflowRun]


class RunList:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._pages: dict[int, _Remembered] = {}  # asking again for an unchanged page costs no quota

    def find(self, github_ids: Collection[int]) -> Iterator[list[WorkflowRun]]:
        """Those that are near enough to the top of the list, which is newest first, in the groups that arrive."""
        missing, first = set(github_ids), 1
        limit = min(_MAX_PAGES, math.ceil(len(missing) / _RUNS_WORTH_A_PAGE))
        count = math.ceil(len(missing) / _PER_PAGE)
        with ThreadPoolExecutor(_PAGES_AT_ONCE) as threads:
            while len(missing) > FEW_RUNS and first <= limit:
                pages = list(threads.map(self._page, range(first, min(first + count, limit + 1))))
                found = {run.id: run for page in pages for run in page if run.id in missing}
                yield list(found.values())
                if len(pages[-1]) < _PER_PAGE:
                    return
                missing = {github_id for github_id in missing - found.keys() if github_id < pages[-1][-1].id}
                first, count = first + count, _PAGES_AT_ONCE

    def _page(self, number: int) -> list[WorkflowRun]:
        known = self._pages.get(number)
        unless = {"If-None-Match": known.etag} if known and known.etag else None
        reply = self._transport.request("GET", "/actions/runs", unless, params={"per_page": _PER_PAGE, "page": number})
        if not (known and reply.status_code == 304):
            known = _Remembered(reply.headers.get("ETag", ""), decoded(reply, ListPage).workflow_runs)
            self._pages[number] = known
        return known.runs
