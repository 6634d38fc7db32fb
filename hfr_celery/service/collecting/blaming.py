"""Holds a machine on which tests keep failing that pass on the others."""

from contextlib import suppress

from hfr_celery.core.blocking import bad_machines
from hfr_celery.core.findings.suspects import suspects
from hfr_celery.errors import InputError
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control.assessing import StoredSituation, place_holds
from hfr_celery.service.queries.findings import JobReader, excuses_for
from hfr_celery.store.codec import DAY

_RUNS_PER_SECOND = 200  # on average, which keeps this to a few percent of a core in a campaign of any size
_EVIDENCE_KEPT = 30 * DAY


def review(context: ServiceContext, name: str) -> None:
    """For when a run of this campaign has had its tests read. If it is too soon, the next run makes up for it."""
    store = context.store
    if not context.settings.policy.holds_bad_machines or not (campaign := store.campaigns.get(name)):
        return
    if not store.control.once_per(f"blame {campaign.id}", store.runs.tally([campaign]).total / _RUNS_PER_SECOND):
        return
    excuses, situation = None, StoredSituation(store)
    with suppress(InputError):  # the commands and the board say what is wrong with the file
        excuses = excuses_for(context, campaign)
    for suspect in suspects(JobReader(context.environment.state_dir).jobs(store.runs.all([campaign])), excuses):
        # A hold that has ended, or that a person has released, comes back only for a further run.
        if store.control.once_per(f"blamed for {suspect.runs[0][1].hfr_id}", _EVIDENCE_KEPT):
            bad_machines.take_out_for_tests(situation, suspect)
    place_holds(context, situation)
