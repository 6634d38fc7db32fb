"""What the board's requests share: the store, the runs in memory, and the latest forecast and timeline."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Annotated, NamedTuple

from fastapi import Depends, Query, Request

from hfr_celery.core.forecast.making import BookedForecast
from hfr_celery.core.forecast.summary import ALL, CampaignForecast
from hfr_celery.core.forecast.usage import Stretch
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import Run
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries import forecasting, timeline
from hfr_celery.service.queries.campaigns import CampaignReader, only, read_campaigns
from hfr_celery.service.queries.findings import JobReader
from hfr_celery.service.queries.past_findings import PastFindings
from hfr_celery.service.queries.run_cache import RunCache
from hfr_celery.web import answers

_PATIENCE = 0.08  # seconds for which a request waits for a new projection, before it takes the last one
_SHARE_OF_A_CORE = 0.05
_PAST_WITHOUT_CAMPAIGN = 24 * 3600


class Projection(NamedTuple):
    """Everything that takes time in proportion to the campaign's size."""

    campaigns: list[Campaign]  # those that were current
    start: float
    now: float
    booked: BookedForecast
    lanes: dict[str, list[Stretch]]


class Board:
    def __init__(self, context: ServiceContext) -> None:
        self.context, self.store, self.run_cache = context, context.store, RunCache(context.store)
        self.job_reader = JobReader(context.environment.state_dir)
        self.past_findings = PastFindings(context, self.job_reader)
        self.end_awaited_at = -math.inf  # when a page last asked that has yet to show its campaign's end
        self._latest: Projection | None = None
        self._fresh_until = 0.0
        self._making: Future[None] | None = None
        self._kept: tuple[Campaign | None, list[Run]] = (None, [])  # the last finished one that was asked for
        self._lock, self._thread = threading.Lock(), ThreadPoolExecutor(1, "projection")

    def projection(self) -> Projection | None:
        """None while the campaign's first is being made. Nothing is worked out unless somebody asks."""
        campaigns = self.store.campaigns.current()
        with self._lock:
            is_due = time.monotonic() > self._fresh_until or not self._latest_of(campaigns)
            if is_due and (not self._making or self._making.done()):
                self._making = self._thread.submit(self._project)
            making = self._making
        if making and wait([making], _PATIENCE).done:
            making.result()
        return self._latest_of(campaigns)

    def runs(self, readers: Sequence[CampaignReader]) -> list[Run]:
        """By number. Callers share them, and must not change them."""
        names = {reader.campaign.name for reader in readers}
        if len(readers) == 1 and not readers[0].is_live:
            if (kept := self._kept)[0] != readers[0].campaign:
                kept = self._kept = (readers[0].campaign, list(readers[0].runs()))
            return kept[1]
        return [run for run in self.run_cache.runs() if run.campaign in names]

    def forecast(self, campaigns: Sequence[Campaign]) -> CampaignForecast | None:
        """The newer of the workers' forecast and the board's own."""
        projection = self.projection()
        stored = self.store.notices.forecasts().get(campaigns[0].name if len(campaigns) == 1 else ALL)
        found = filter(None, (projection.booked.of(campaigns) if projection else None, stored))
        return max(found, key=lambda forecast: forecast.made_at, default=None)

    def _latest_of(self, campaigns: Sequence[Campaign]) -> Projection | None:
        latest = self._latest
        return latest if latest and [c.id for c in latest.campaigns] == [c.id for c in campaigns] else None

    def _project(self) -> None:
        began, campaigns = time.thread_time(), self.store.campaigns.current()
        runs = self.run_cache.runs()
        booked = forecasting.forecast(self.store, runs=runs)
        now = booked.by_campaign[ALL].made_at
        start = min((c.loaded_at or c.started_at for c in campaigns), default=now - _PAST_WITHOUT_CAMPAIGN)
        lanes = timeline.lanes(self.store, runs, booked, start, now)
        self._latest = Projection(campaigns, start, now, booked, lanes)
        self._fresh_until = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_A_CORE


def _board(request: Request) -> Board:
    board: Board = request.app.state.board
    if "hfr-awaits-end" in request.headers:
        board.end_awaited_at = time.monotonic()
    board.store.check_format()  # Redis may have come back empty, or a later HFR may have taken it over
    return board


TheBoard = Annotated[Board, Depends(_board)]
CampaignName = Annotated[str | None, Query(max_length=100, description="Without it, those under way, or else the last")]


def _chosen(board: TheBoard, campaign: CampaignName = None) -> list[CampaignReader]:
    with answers.looking_up():
        return read_campaigns(board.context, campaign)


Chosen = Annotated[list[CampaignReader], Depends(_chosen)]


def the_one(chosen: Sequence[CampaignReader]) -> CampaignReader:
    """For what cannot cover several campaigns."""
    return only(chosen, "the list at the top of the board, or ?campaign=NAME")
