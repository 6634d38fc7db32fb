"""Kinds in place of the sentences and special values that stood for them."""

from hfr_celery.store.codec import encode
from hfr_celery.store.migrations.draft import Draft

_STOP_KINDS = {
    "it is surplus": "surplus",
    "its ReservationTime is up": "time_limit",
    "HFR was stopped": "shutdown",
    "its worker was stopped": "shutdown",
}
_LOST_RUNS = (
    "GitHub accepted 3 dispatches in a row whose runs could not be found. "
    "Make the workflow's run-name show the id input, then run `hfr resume`"
)


def give_blocks_kinds(draft: Draft) -> None:
    """The count of lost runs, which had a key of its own, becomes the strikes of their block."""
    for _, block in draft.hash_records("hfr:blocks"):
        block["kind"], _, block["subject"] = block.pop("scope").partition(":")
    if lost := int(draft.read(lambda redis: redis.get("hfr:lost_in_a_row")) or 0):
        block = {"kind": "lost-runs", "reason": _LOST_RUNS, "since": 0, "until": None if lost >= 3 else 0}
        draft.hash("hfr:blocks")["lost-runs"] = encode(block | {"strikes": lost})
    draft.delete("hfr:lost_in_a_row")


def give_stops_kinds(draft: Draft) -> None:
    for run in draft.runs():
        for attempt in (*run.get("attempts", ()), *run.get("strays", ())):
            if stop := attempt.get("stop"):
                stop["kind"] = _STOP_KINDS.get(stop["reason"], "operator") if "rerun" in stop else "waited_too_long"


def give_machine_problems_kinds(draft: Draft) -> None:
    for _, machine in draft.hash_records("hfr:machines"):
        if machine.get("problem") == "no worker is watching it":
            machine["problem"] = "unwatched"
        elif "problem" in machine:
            machine["problem"], machine["cause"] = "unreachable", machine["problem"]
