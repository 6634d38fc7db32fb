"""Tells people of each event once, through Apprise."""

from hfr_celery import wording
from hfr_celery.config.notifiers import notifiers
from hfr_celery.errors import InputError
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.overview import Overview, overview

_TOPIC = "notifications"
_FINISHED = "finished"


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
        events, told, failed = _events(picture), notices.told(), set()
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


def _events(picture: Overview) -> dict[str, str]:
    events = {alert.key: alert.text for alert in picture.alerts if alert.notify}
    if picture.finished:
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in picture.progress.verdicts.items())
        runs = wording.counted(picture.progress.total, "run")
        events[_FINISHED] = f"The campaign has finished with {picture.verdict}: {runs} ({verdicts})."
    return events


def _lasting(context: ServiceContext, picture: Overview) -> set[str]:
    """Events that come and go while their cause stays: a block between two tries, and a forecast near the deadline."""
    blocks = {f"block {scope}" for scope in context.store.control.conditions().blocks}
    return {"deadline", *blocks, *(alert.key for alert in picture.alerts)}
