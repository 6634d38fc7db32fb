"""A workflow's runs that are in progress. The list comes from an index that can be late, so it is only a hint."""

from itertools import count
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from hfr_celery.github.transport import Transport, decoded

_PER_PAGE = 100


class _Listed(msgspec.Struct):
    id: int


class _Page(msgspec.Struct):
    workflow_runs: list[_Listed]


class Listing(NamedTuple):
    ids: set[int]
    requests: int


class InProgress:
    """Remembers each page, so that one which has not changed costs no quota."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._pages: dict[tuple[str, int], tuple[str, list[int]]] = {}

    def of(self, file: str) -> Listing:
        ids: set[int] = set()
        for number in count(1):
            ids.update(page := self._page(file, number))
            if len(page) < _PER_PAGE:
                break
        return Listing(ids, number)

    def _page(self, file: str, number: int) -> list[int]:
        etag, ids = self._pages.get((file, number), ("", []))
        reply = self._transport.request(
            "GET",
            f"/actions/workflows/{quote(file, safe='')}/runs",
            {"If-None-Match": etag} if etag else None,
            params={"status": "in_progress", "per_page": _PER_PAGE, "page": number},
        )
        if reply.status_code != 304:
            ids = [run.id for run in decoded(reply, _Page).workflow_runs]
            self._pages[file, number] = (reply.headers.get("ETag", ""), ids)
        return ids
