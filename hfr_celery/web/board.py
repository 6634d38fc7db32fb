"""What the board's requests share: the store, the runs in memory, and the latest forecast and timeline."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from hfr_celery.core.forecast.summary import CampaignForecast
from hfr_celery.core.forecast.usage import Stretch
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries import forecasting, timeline
from hfr_celery.service.queries.run_cache import RunCache

_PATIENCE = 0.08  # seconds for which a request waits for a new projection, before it takes the last one
_SHARE_OF_A_CORE = 0.05
_PAST_WITHOUT_CAMPAIGN = 24 * 3600


class Projection(NamedTuple):
    """Everything that takes time in proportion to the campaign's size."""

    campaign_id: str | None
    start: float
    forecast: CampaignForecast
    lanes: dict[str, list[Stretch]]


class Board:
    def __init__(self, context: ServiceContext) -> None:
        self.context, self.store, self.run_cache = context, context.store, RunCache(context.store)
        self._latest: Projection | None = None
        self._fresh_until = 0.0
        self._making: Future[None] | None = None
        self._lock, self._thread = threading.Lock(), ThreadPoolExecutor(1, "projection")

    def projection(self) -> Projection | None:
        """None while the campaign's first is being made. Nothing is worked out unless somebody asks."""
        campaign = self.store.campaigns.current()
        with self._lock:
            is_due = time.monotonic() > self._fresh_until or not self._latest_of(campaign)
            if is_due and (not self._making or self._making.done()):
                self._making = self._thread.submit(self._project)
            making = self._making
        if making and wait([making], _PATIENCE).done:
            making.result()
        return self._latest_of(campaign)

    def forecast(self) -> CampaignForecast | None:
        """The newer of the workers' forecast and the board's own."""
        projection = self.projection()
        found = filter(None, (projection.forecast if projection else None, self.store.notices.forecast()))
        return max(found, key=lambda forecast: forecast.made_at, default=None)

    def _latest_of(self, campaign: Campaign | None) -> Projection | None:
        latest = self._latest
        return latest if latest and latest.campaign_id == (campaign and campaign.id) else None

    def _project(self) -> None:
        began, campaign = time.thread_time(), self.store.campaigns.current()
        runs = self.run_cache.runs()
        forecast, bookings = forecasting.forecast(self.store, runs=runs)
        start = campaign.started_at if campaign else forecast.made_at - _PAST_WITHOUT_CAMPAIGN
        lanes = timeline.lanes(self.store, runs, bookings, start, forecast.made_at)
        self._latest = Projection(campaign.id if campaign else None, start, forecast, lanes)
        self._fresh_until = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_A_CORE


def _board(request: Request) -> Board:
    board: Board = request.app.state.board
    board.store.check_format()  # Redis may have come back empty, or a later HFR may have taken it over
    return board


TheBoard = Annotated[Board, Depends(_board)]
