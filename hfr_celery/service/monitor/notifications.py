"""Tells people of each event once, through Apprise."""

import re
from typing import Any, Literal, NamedTuple

from hfr_celery.config.notifiers import notification_urls, notifiers
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.phrases import counted
from hfr_celery.errors import InputError
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.campaigns import LiveCampaign, campaign_view
from hfr_celery.service.queries.overview import Overview, overview

_Kind = Literal["success", "warning", "failure"]

_TOPIC = "notifications"
_LONGEST_UNTOLD = 24 * 3600  # for which Redis holds a finished campaign whose notification keeps failing


class _Event(NamedTuple):
    text: str
    kind: _Kind  # services choose a colour, an icon or an urgency by it


def notify(context: ServiceContext, wait: float = 0) -> None:
    notices = context.store.notices
    try:
        targets = notifiers(context.settings)
    except InputError as error:
        notices.set_problem(_TOPIC, str(error))
        return
    if not targets:
        notices.set_problem(_TOPIC, None)
        return
    with context.store.control.exclusive(_TOPIC, wait, lease=60) as stay_alone:
        if stay_alone is None:
            return
        picture = overview(context.store)
        events, told = _events(context, picture), notices.told()
        failed: dict[int, str] = {}
        for place, target in enumerate(targets, 1):
            for key, event in events.items():
                if f"{place} {key}" in told or place in failed:
                    continue
                stay_alone()
                if cause := _send(target, event):
                    failed[place] = f"notification URL {place} fails: {cause}"
                else:
                    notices.set_told(f"{place} {key}", True)
        lasting = _lasting(context, picture) | events.keys()
        for mark in told:
            if mark.split(" ", 1)[1] not in lasting:  # it is over, so the next time is a new event
                notices.set_told(mark, False)
        problem = "; ".join([*failed.values(), "HFR tries again on every tick"])
        notices.set_problem(_TOPIC, problem if failed else None)


def untold(context: ServiceContext) -> set[str]:
    """The finished campaigns of which somebody has yet to hear."""
    try:
        store, places = context.store, range(1, len(notification_urls(context.settings)) + 1)
    except InputError:  # `notify` tells of it
        return set()
    if not places:
        return set()
    told, since = store.notices.told(), store.control.now() - _LONGEST_UNTOLD
    recent = (
        campaign.name
        for campaign in store.campaigns.live()
        if (campaign.finished_at or 0) > max(since, campaign.loaded_at or 0)
    )
    return {name for name in recent if any(f"{place} finished {name}" not in told for place in places)}


def _send(target: Any, event: _Event) -> str | None:
    """Why it failed, if it did. Apprise's own words can hold parts of the URL, so they are not passed on."""
    with target.notify(title="HFR", body=event.text, notify_type=event.kind, body_format="text") as result:
        if result:
            return None
        said = " ".join(entry.message for entry in result.logs())
    if status := re.search(r"error=(\d{3})\b", said):
        return f"the server answered {status[1]}"
    return "the server cannot be reached" if "connection error" in said.lower() else "the service did not take it"


def _events(context: ServiceContext, picture: Overview) -> dict[str, _Event]:
    to_tell = (alert for alert in picture.alerts if alert.notify)
    events = {alert.key: _Event(alert.text, "failure" if alert.needs_person else "warning") for alert in to_tell}
    for campaign in context.store.campaigns.live():
        if campaign.finished_at is not None and campaign.finished_at > (campaign.loaded_at or 0):
            view = campaign_view(LiveCampaign(context.store, campaign))
            verdicts = ", ".join(f"{count} {verdict}" for verdict, count in view.progress.verdicts.items())
            runs = counted(view.progress.total, "run")
            text = f"The campaign {view.name} has finished with {view.verdict}: {runs} ({verdicts})."
            events[f"finished {view.name}"] = _Event(text, _kind_of(view.verdict))
    return events


def _kind_of(verdict: Verdict) -> _Kind:
    return "failure" if verdict.is_bad else "warning" if verdict is Verdict.INCONCLUSIVE else "success"


def _lasting(context: ServiceContext, picture: Overview) -> set[str]:
    """Events that come and go while their cause stays: a block between two tries, and a forecast near the deadline."""
    blocks = {f"block {scope}" for scope in context.store.control.conditions().blocks}
    deadlines = {f"deadline {campaign.name}" for campaign in picture.campaigns}
    return {*deadlines, *blocks, *(alert.key for alert in picture.alerts)}
