"""When a campaign is finished, and when Redis can let go of it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.model.campaigns import ACTIVE, Campaign, Tally
from hfr_celery.core.model.machines import Machine, OwnFiles, Problem

_REBOOT = 3  # settle times for which a machine that has gone out of sight is taken to be as it was last seen
_STAY_AFTER_LOADING = 60  # seconds in which a command can change the campaign that it has brought back


def have_runs_ended(campaign: Campaign, tally: Tally) -> bool:
    """Of a campaign that has not been marked as finished yet."""
    return (
        campaign.finished_at is None
        and campaign.applying_since is None
        and not (tally.unfinished or tally.overall[ACTIVE])
    )


def as_last_seen(machines: Mapping[str, Machine], conditions: Conditions) -> dict[str, Machine]:
    """A machine that may only be rebooting can come back with its leftover, so it is still waited for."""
    patience = _REBOOT * conditions.policy.settle_time
    return {
        name: replace(machine, problem=None)
        if machine.problem is Problem.UNREACHABLE and conditions.now - machine.since < patience
        else machine
        for name, machine in machines.items()
    }


def with_leftovers(
    machines: Mapping[str, Machine], dead_jobs_on: Collection[str], own_files: OwnFiles, under_way: Collection[str]
) -> list[str]:
    """The machines from which HFR has yet to remove a reservation. `under_way` are the hfr_ids that need theirs."""

    def has_ended_run(machine: Machine) -> bool:
        files = machine.reservation.files if machine.reservation and machine.problem is None else ()
        return any(hfr_id and hfr_id not in under_way for hfr_id in map(own_files.hfr_id_in, files))

    return [name for name, machine in machines.items() if name in dead_jobs_on or has_ended_run(machine)]


def current(live: Sequence[Campaign]) -> list[Campaign]:
    """What commands and exports show when no campaign is named: those under way, or else the last."""
    under_way = [campaign for campaign in live if not campaign.is_over]
    return under_way or sorted(live, key=lambda campaign: campaign.finished_at or 0)[-1:]


def to_unload(live: Sequence[Campaign], now: float) -> Iterable[Campaign]:
    shown = current(live)
    return (c for c in live if c not in shown and (c.loaded_at is None or now - c.loaded_at > _STAY_AFTER_LOADING))
