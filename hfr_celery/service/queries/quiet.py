"""What the quiet windows mean for the queued runs."""

from collections.abc import Iterator, Mapping, Sequence

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.model import quiet
from hfr_celery.core.phrases import span
from hfr_celery.core.placement.queues import all_in
from hfr_celery.service.control.candidates import expected_seconds
from hfr_celery.service.queries.alerts import Alert
from hfr_celery.store.connection import Store


def alerts(store: Store, conditions: Conditions) -> Iterator[Alert]:
    if not (windows := conditions.policy.quiet_windows):
        return
    for node in sorted(windows.keys() - {*conditions.lab.nodes, *conditions.policy.slots}):
        if conditions.lab.testbeds:
            yield Alert(f"quiet node {node}", f"quiet_windows names {node}, which is no node of this lab", True)
    queues = (queue for queue in store.runs.open_queues() if queue.node in windows)
    heads = all_in(store.runs.heads(dict.fromkeys(queues, quiet.LOOK_AHEAD)))
    seconds = expected_seconds(store, heads)
    for node, own in windows.items():
        if numbers := _too_long(own, {c.number: seconds.get(c.number) for c in heads if c.node == node}, conditions):
            text = (
                f"run {numbers[0]} is expected to take {span(seconds[numbers[0]] or 0)}, which is longer than "
                f"every gap between the quiet windows of {node}; change the windows, or cancel such runs"
            )
            yield Alert(f"too long {node}", text, True, True)


def _too_long(
    windows: Sequence[quiet.QuietWindow], seconds: Mapping[int, float | None], conditions: Conditions
) -> list[int]:
    never = {each for each in set(seconds.values()) if quiet.earliest_start(windows, each, conditions.now) is None}
    return [number for number, each in seconds.items() if each in never]
