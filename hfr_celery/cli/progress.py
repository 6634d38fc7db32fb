"""Progress while a command lasts: a live view on a terminal, and plain lines anywhere else."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from hfr_celery import wording
from hfr_celery.cli import display
from hfr_celery.cli.output import plain, print_lines
from hfr_celery.service.queries.alerts import STOPPED
from hfr_celery.service.queries.overview import Overview, overview
from hfr_celery.store.connection import Store

_RECENT_LINES = 5


def _picture(store: Store) -> Overview:
    """This very command is starting the workers, so it need not advise that."""
    picture = overview(store)
    picture.alerts = [alert for alert in picture.alerts if alert.key != STOPPED]
    return picture


class PlainProgress:
    interval = 5.0  # between looks at the whole picture

    def __init__(self) -> None:
        self._cursor: str | None = None
        self._alerts: set[str] = set()
        self._looked_at = time.monotonic()

    def tell(self, text: str) -> None:
        self._line(plain(text))

    def follow(self, store: Store) -> None:
        updates, _ = store.runs.updates(self._cursor) if self._cursor else ([], True)
        self._cursor = updates[-1].cursor if updates else self._cursor or store.runs.latest_cursor()
        for update in updates:
            for event in update.events:
                what = ": ".join(filter(None, (wording.change(event.source, event.target), event.reason)))
                self.tell(f"run {update.run} ({update.name}): {what}")
        if time.monotonic() - self._looked_at >= self.interval:
            self._looked_at = time.monotonic()
            self._look(store)

    def _look(self, store: Store) -> None:
        alerts = {alert.key: alert for alert in _picture(store).alerts}
        for alert in (alert for key, alert in alerts.items() if key not in self._alerts):
            self._line(display.alert_line(alert))
        self._alerts = set(alerts)

    def _line(self, line: str) -> None:
        with suppress(OSError):  # a closed pipe or a full disk must not end the campaign
            print_lines([f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}"])


class LiveProgress(PlainProgress):
    interval = 1.0

    def __init__(self, cleanup: ExitStack) -> None:
        from rich.live import Live

        super().__init__()
        self._looked_at = 0
        self._recent: deque[str] = deque(maxlen=_RECENT_LINES)
        self._live = cleanup.enter_context(Live(auto_refresh=False, transient=True, vertical_overflow="crop"))

    def _look(self, store: Store) -> None:
        from rich.text import Text

        lines = list(display.overview_lines(_picture(store), with_runs=False))
        recent = ["", *self._recent] if self._recent else []
        room = max(self._live.console.height - len(recent) - 1, 3)
        lines = lines if len(lines) <= room else [*lines[: room - 1], "... `hfr status` shows the rest"]
        with suppress(OSError):
            self._live.update(Text.from_ansi("\n".join([*lines, *recent]), no_wrap=True, overflow="crop"), refresh=True)

    def _line(self, line: str) -> None:
        self._recent.append(f"{time.strftime('%H:%M:%S')} {line}")


@contextmanager
def progress() -> Iterator[PlainProgress]:
    with ExitStack() as cleanup:
        yield LiveProgress(cleanup) if sys.stdout.isatty() else PlainProgress()
