"""Times, numbers and forecasts as people read them."""

from datetime import UTC, datetime
from functools import lru_cache

from hfr_celery.core.forecast.summary import CampaignForecast, NodeForecast
from hfr_celery.core.model.holds import Hold, HoldPhase
from hfr_celery.core.phrases import counted, node_name, span


def clock(seconds: float) -> str:
    """H:MM:SS, with hours past 24."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def local(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC).astimezone()


def moment(timestamp: float) -> str:
    return f"{local(timestamp):%a %Y-%m-%d %H:%M %Z}"


def day(timestamp: float) -> str:
    return f"{local(timestamp):%Y-%m-%d}"


@lru_cache(maxsize=256)  # runs that were submitted or edited together share those times
def iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")


def change(source: str | None, target: str) -> str:
    return "" if source == target else f"{source} -> {target}" if source else target


def hold(hold: Hold, now: float | None = None) -> str:
    """Such as "held by alice until Mon 2027-01-04 18:00 UTC: new NIC".

    With `now`, its times count from then. That is for the board, whose readers are in several time zones.
    """
    words = ["to be held" if hold.granted_at is None else "held"]
    words += [f"by {hold.by}"] if hold.by else []
    if hold.start and hold.granted_at is None:
        words.append(f"from {moment(hold.start)}" if now is None else f"in {span(hold.start - now)}")
    if hold.until:
        words.append(f"until {moment(hold.until)}" if now is None else f"for another {span(hold.until - now)}")
    elif hold.seconds:
        words.append(f"for {span(hold.seconds)}")
    words += ["(lent for a job)"] if hold.phase in (HoldPhase.LENT, HoldPhase.BORROWED) else []
    return f"{' '.join(words)}: {hold.reason}"


def forecast(forecast: CampaignForecast) -> str:
    """The answer to "when will it be done?", in a sentence or two."""
    if not forecast.nodes:
        return "Nothing is left to run."
    bottleneck, unknown = forecast.bottleneck, sum(node.unknown for node in forecast.nodes)
    if forecast.failed_gates:
        return f"It cannot finish until a failed gate is retried or opened: {', '.join(forecast.failed_gates)}."
    if bottleneck and bottleneck.unserved:
        return f"It cannot finish: {node_name(bottleneck.node)} {why_unserved(bottleneck)}."
    if not bottleneck or forecast.not_before is None:
        return "No forecast yet: none of these jobs has a result, and the plan gives no params.estimate."
    left = span(forecast.not_before - forecast.made_at)
    if forecast.earliest is None or forecast.latest is None:
        when = f"{moment(forecast.not_before)} (in {left})"
        return f"Not finished before {when}; there is no duration to go by for {counted(unknown, 'run')}."
    when = f"{moment(forecast.not_before)} (in {left}; {likely(forecast.earliest, forecast.latest, forecast.made_at)})"
    condition = f", if {counted(forecast.paused, 'paused run')} can start" if forecast.paused else ""
    return f"Expected to finish {when}{condition}. The bottleneck is {node_name(bottleneck.node)}."


def likely(earliest: float, latest: float, now: float) -> str:
    return f"likely {span(earliest - now)} to {span(latest - now)}"


def why_unserved(node: NodeForecast) -> str:
    if node.too_long:
        return f"has {counted(node.too_long, 'run')} that no gap between its quiet windows is long enough for"
    return "has no usable machine"
