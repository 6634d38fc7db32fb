"""The map of Redis keys. Records are JSON."""

import json
from functools import lru_cache

from hfr_celery.core.model.wishes import Wish
from hfr_celery.core.placement.queues import RunQueue

FORMAT_VERSION = 2

FORMAT = "hfr:format"
INSTALLATION = "hfr:installation"  # random; marks the reservations that this HFR makes

# The live campaigns: those under way, and finished ones until they have moved to the archive.
CAMPAIGNS = "hfr:campaigns"  # hash: name -> Campaign
KEPT = "hfr:kept"  # set of the names in the archive; all that Redis remembers of those
DELETED = "hfr:deleted"  # hash: id -> name, so that neither an old Redis nor an export brings one back
WORKLOAD = "hfr:workload"  # hash: "<state> <node>" -> unfinished runs, of all campaigns
GATES = "hfr:gates"  # hash: "<campaign> <standing> <id>" -> runs
LAST_STARTS = "hfr:last_starts"  # hash: "<campaign> <node>" -> when it last started a run there
ACTIVE = "hfr:active"  # set of runs with something under way
TO_SEARCH = "hfr:sought"  # set of runs with a dispatch to look for
UNASSESSED = "hfr:unassessed"  # set of runs that need an assessment
QUEUES = "hfr:queues"  # set of the queue keys that have been used
NAMES = "hfr:names"  # hash: hfr_id or GitHub run id -> run number
ROUTES = "hfr:routes"  # hash: workflow -> Route
STEP_LOGS = "hfr:step_logs"  # hash: "<hfr_id> <stage>" -> its last lines; with " failures", its FailedSteps
FORECASTS = "hfr:forecasts"  # hash: campaign, or "" for all together -> CampaignForecast
NOTIFIED = "hfr:notified"  # set of events that have been told
SPANS = "hfr:spans"  # stream of the machines' past

SERIAL = "hfr:serial"  # the last run number given out
REVISION = "hfr:revision"  # counts changes to runs
CHANGES = "hfr:changes"  # stream of the latest changes to runs
EXPORTED = "hfr:exported"  # hash: id -> revision of each campaign that the export files show
UNANSWERED = "hfr:unanswered"  # hash: task id -> Request
REFUSALS = "hfr:refusals"  # list of refused requests

# The lab.
TESTBEDS = "hfr:testbeds"
TESTBEDS_REVISION = "hfr:testbeds:revision"
MACHINES = "hfr:machines"  # hash: machine -> Machine
WATCHER = "hfr:watcher"  # lease: who watches the machines
WATCHED_AT = "hfr:watched_at"  # when that lease was last renewed
UNWATCHED = "hfr:unwatched"  # stream of the times in which nobody had it
WATCHER_WAKE = "hfr:watcher:wake"  # list that the watcher waits on
WATCHER_RENEWAL = "hfr:watcher:renewal"  # names the lease's latest renewal; empty once it is given up
HOST_KEYS = "hfr:host_keys"  # hash: address -> fingerprint
ACCEPTED_HOSTS = "hfr:host_keys:accepted"  # set of the addresses whose key a person has accepted
REFUSED_KEYS = "hfr:host_keys:refused"  # hash: address -> the fingerprint that was last refused
WAITING_HOLDS = "hfr:holds:waiting"  # a JSON list of WaitingHolds
CHECK_RESULTS = "hfr:checks"  # hash: machine -> the CheckResult of its latest health check
CHECK_LOGS = "hfr:checks:logs"  # hash: machine -> CheckLog
HOLDS = "hfr:holds"  # hash: machine -> Hold
WANTED = "hfr:wanted"  # hash: machine -> the hfr_id of the attempt to reserve it for
RELEASABLE = "hfr:wanted:releasable"  # set of those machines whose job may remove the reservation itself
REMOVALS = "hfr:removals"  # hash: machine -> Removal
STREAKS = "hfr:streaks"  # of attempts without a result; absent while there are none

# Management.
CLOCK = "hfr:clock"  # a Correction, once Redis's clock has been set
DOUBT = "hfr:doubt"  # a Doubt, while Redis may have forgotten something
LAST_LOSS = "hfr:last_loss"  # what people are told of it, for a day
LOST_RUNS = "hfr:lost_runs"  # set of the numbers of which nothing is left, for a day
RESTORED_PLANS = "hfr:restored_plans"  # set of fingerprints, for a day
STALLS = "hfr:stalls"  # what is due and not being done: a JSON object of Stalls
POLICY = "hfr:policy"
TICKED_AT = "hfr:ticked_at"
BLOCKS = "hfr:blocks"  # hash: scope -> Block
RECOVERED_AT = "hfr:github:recovered_at"
OLD_SERVER = "hfr:github:old_server"  # expires, as servers get upgraded
NEXT_WRITE = "hfr:github:next_write"
PULSES = "hfr:pulses"  # hash: role -> when it last did its work
PROBLEMS = "hfr:problems"  # hash: topic -> what is wrong


def run(number: int) -> str:
    return f"hfr:run:{number}"


def runs(campaign: str) -> str:
    """Sorted set of run numbers."""
    return f"hfr:campaign:{campaign}:runs"


def counts(campaign: str) -> str:
    """Hash: "<label> <node>" -> runs."""
    return f"hfr:campaign:{campaign}:counts"


def programs(campaign: str) -> str:
    """Hash: key -> Program."""
    return f"hfr:campaign:{campaign}:programs"


def visits(campaign: str) -> str:
    """Sorted set, in the order of its members: "<job> <hfr_id> <machine>"."""
    return f"hfr:campaign:{campaign}:visits"


def revision(campaign: str) -> str:
    """Counts the changes to the campaign and to its runs."""
    return f"hfr:campaign:{campaign}:revision"


def kept_revision(campaign: str) -> str:
    """The revision that the archive has."""
    return f"hfr:campaign:{campaign}:kept_revision"


def order(campaign: str) -> str:
    """The Order that is being applied."""
    return f"hfr:campaign:{campaign}:order"


def order_stamp(campaign: str) -> str:
    """That order's `applying_since`, as a small key for transactions to depend on."""
    return f"hfr:campaign:{campaign}:order_stamp"


def of_campaign(name: str) -> list[str]:
    return [key(name) for key in (runs, counts, programs, visits, revision, kept_revision, order, order_stamp)]


@lru_cache(maxsize=4096)
def queue(which: RunQueue) -> str:
    """Sorted set of queued runs, by rank."""
    return f"hfr:queue:{json.dumps(which)}"


@lru_cache(maxsize=4096)
def queue_named(key: bytes) -> RunQueue:
    campaign, node, workflow_ref, needs, wish = json.loads(key.removeprefix(b"hfr:queue:"))
    return RunQueue(campaign, node, workflow_ref, tuple(needs), wish and Wish(*map(tuple, wish)))


def under_way(node: str) -> str:
    """Set of the node's runs that are started or running."""
    return f"hfr:under_way:{node}"


def doubtful(node: str) -> str:
    """Sorted set of the node's runs whose failure is a result on a guess, by the seconds that they lasted."""
    return f"hfr:doubtful:{node}"


def turn(node: str) -> str:
    """Counts the node's claims, so that two scheduling passes over one pool cannot both commit."""
    return f"hfr:turn:{node}"


def count(label: str, node: str) -> str:
    return f"{label} {node}"


def lock(machine: str) -> str:
    """The hfr_id of the attempt that has pre-reserved the machine. It never expires."""
    return f"hfr:lock:{machine}"


def stays(github_id: int) -> str:
    return f"hfr:stays:{github_id}"


def ended_job(github_id: int) -> str:
    return f"hfr:ended_job:{github_id}"


def job_results(job: str) -> str:
    """List of Results, newest first."""
    return f"hfr:results:job:{job}"


def node_results(node: str) -> str:
    return f"hfr:results:node:{node}"


def due(pool: str) -> str:
    """Sorted set of runs for which a request to GitHub is due."""
    return f"hfr:due:{pool}"


def clock_witness(boot_id: str) -> str:
    """A ClockReading that a process has taken since that boot of its host."""
    return f"hfr:clock:{boot_id}"


def mutex(name: str) -> str:
    return f"hfr:mutex:{name}"


def request(request_id: str) -> str:
    """What a submission added, so that one delivered twice is carried out once."""
    return f"hfr:request:{request_id}"
