"""Tells people of each event once, through Apprise."""

from hfr_celery import wording
from hfr_celery.config.notifiers import notifiers
from hfr_celery.errors import InputError
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.campaigns import LiveCampaign, campaign_view
from hfr_celery.service.queries.overview import Overview, overview

_TOPIC = "notifications"
_LONGEST_UNTOLD = 24 * 3600  # for which Redis holds a finished campaign whose notification keeps failing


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
        events, told, failed = _events(context, picture), notices.told(), set()
        for place, target in enumerate(targets, 1):
            for key, text in events.items():
                if f"{place} {key}" in told or place in failed:
                    continue
                stay_alone()
                if target.notify(title="HFR", body=text, body_format="text"):
                    notices.set_told(f"{place} {key}", True)
                else:
                    failed.add(place)
        lasting = _lasting(context, picture) | events.keys()
        for event in told:
            if event.split(" ", 1)[1] not in lasting:  # it is over, so the next time is a new event
                notices.set_told(event, False)
        problem = f"notification URL {', '.join(map(str, sorted(failed)))} fails; HFR tries again on every tick"
        notices.set_problem(_TOPIC, problem if failed else None)


def untold(context: ServiceContext) -> set[str]:
    """The finished campaigns of which somebody has yet to hear."""
    store, places = context.store, range(1, len(context.settings.notify) + 1)
    if not places:
        return set()
    told, since = store.notices.told(), store.control.now() - _LONGEST_UNTOLD
    recent = (
        campaign.name
        for campaign in store.campaigns.live()
        if (campaign.finished_at or 0) > max(since, campaign.loaded_at or 0)
    )
    return {name for name in recent if any(f"{place} finished {name}" not in told for place in places)}


def _events(context: ServiceContext, picture: Overview) -> dict[str, str]:
    events = {alert.key: alert.text for alert in picture.alerts if alert.notify}
    for campaign in context.store.campaigns.live():
        if campaign.finished_at is not None and campaign.finished_at > (campaign.loaded_at or 0):
            view = campaign_view(LiveCampaign(context.store, campaign))
            verdicts = ", ".join(f"{count} {verdict}" for verdict, count in view.progress.verdicts.items())
            runs = wording.counted(view.progress.total, "run")
            text = f"The campaign {view.name} has finished with {view.verdict}: {runs} ({verdicts})."
            events[f"finished {view.name}"] = text
    return events


def _lasting(context: ServiceContext, picture: Overview) -> set[str]:
    """Events that come and go while their cause stays: a block between two tries, and a forecast near the deadline."""
    blocks = {f"block {scope}" for scope in context.store.control.conditions().blocks}
    deadlines = {f"deadline {campaign.name}" for campaign in picture.campaigns}
    return {*deadlines, *blocks, *(alert.key for alert in picture.alerts)}
