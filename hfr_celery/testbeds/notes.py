"""What HFR writes into its reservations' files, for whoever finds one on a machine."""

from datetime import UTC, datetime

from hfr_celery.core.model.holds import Hold
from hfr_celery.core.phrases import span


def of_hold(hold: Hold) -> str:
    if hold.until is not None:
        lasting = f"until {datetime.fromtimestamp(hold.until, UTC):%Y-%m-%d %H:%M} UTC"
    else:
        lasting = f"for {span(hold.seconds)}" if hold.seconds else "until it is released"
    if not hold.is_persons:
        return f"Held by HFR itself, {lasting}: {hold.reason}\nTo work on this machine, use `hfr testbed hold`."
    return (
        f"Held through HFR{f' by {hold.by}' if hold.by else ''}, {lasting}: {hold.reason}\n"
        "If this hold is yours, remove this directory to run your own job here. HFR takes the machine back afterwards."
    )


def of_attempt(hfr_id: str) -> str:
    return f"Reserved by HFR for a run. `hfr show {hfr_id}` tells about it, and `hfr cancel {hfr_id}` ends it."
