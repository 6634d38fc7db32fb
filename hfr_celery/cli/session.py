"""What `hfr run` and `hfr serve` do around the supervisor."""

import signal
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from redis import RedisError

from hfr_celery.cli import display
from hfr_celery.cli.output import confirm, print_lines, say, warn
from hfr_celery.cli.progress import progress
from hfr_celery.cli.submit import describe_receipt
from hfr_celery.config import credentials
from hfr_celery.config.environment import Environment
from hfr_celery.config.notifiers import notifiers
from hfr_celery.config.settings import Settings, read_settings
from hfr_celery.config.topology import read_testbeds
from hfr_celery.core.campaigns import admitting
from hfr_celery.core.campaigns.admitting import Start
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.runs import State
from hfr_celery.core.phrases import counted
from hfr_celery.errors import HfrError, InputError
from hfr_celery.local.supervisor import Supervisor
from hfr_celery.planning.batch import Batch
from hfr_celery.planning.local import check_against_github, read_local_batch
from hfr_celery.planning.reading import raise_faults
from hfr_celery.queues import EVENTS_ON_REQUEST, Role
from hfr_celery.service.campaigns import finishing, keeping, loading
from hfr_celery.service.commands import admission, operating
from hfr_celery.service.control import scheduler
from hfr_celery.service.monitor import notifications
from hfr_celery.service.monitor.exporting import export_paths
from hfr_celery.service.queries.alerts import without_automatic_holds
from hfr_celery.service.queries.campaigns import CampaignReader, LiveCampaign, find_campaign, read_campaign
from hfr_celery.service.queries.overview import overview

_POLL = 0.25
_HEAD_START = 5  # for the control worker, so that the first dispatches do not wait for the others to load
_DISK_CHECK_INTERVAL = 5
_LOOPBACK = "127.0.0.1"


class _Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def run_plan(
    plan: Path | None,
    params: Mapping[str, str],
    campaign: str | None = None,
    *,
    new: bool,
    yes: bool,
    port: int | None,
    keep_board: bool = False,
) -> int:
    """Returns the exit code."""
    environment, settings = _configuration()
    batch = read_local_batch(plan, settings, params)
    batch.campaign = campaign or batch.campaign
    if batch.faults:
        check_against_github(batch, environment)
        raise_faults(batch)
    if port:
        _check_port(_LOOPBACK, port, "--port")
    _stop_on_signals()
    try:
        with Supervisor(environment, settings) as supervisor:
            name = _begin(supervisor, batch, new, yes)
            if port:
                _start_board(supervisor, _LOOPBACK, port)
            _start_control_quietly(supervisor)
            _supervise(supervisor, lambda: finishing.is_finished(supervisor.context.store))
            exit_code = _sum_up(supervisor, name)
            if keep_board:
                with suppress(_Stopped):
                    say(f"The board stays at http://{_LOOPBACK}:{port}/ until you press Ctrl-C.")
                    _supervise(supervisor, lambda: False)
            return exit_code
    except _Stopped as stop:
        warn("Stopped. Runs on GitHub go on, and `hfr run` resumes the campaign.")
        return stop.exit_code


def serve(host: str, port: int, flower_port: int | None) -> None:
    environment, settings = _configuration()
    read_testbeds(settings.dir_testbeds)
    _check_port(host, port, "--port")
    if flower_port:
        _check_port(_LOOPBACK, flower_port, "--flower-port")
    _stop_on_signals()
    with suppress(_Stopped), Supervisor(environment, settings) as supervisor:
        supervisor.start(Role.CONTROL)  # with task events, for any Flower that is watching
        _start_board(supervisor, host, port)
        if flower_port:
            credentials.credential(environment, credentials.FLOWER_PASSWORD)
            supervisor.start(Role.FLOWER, {"FLOWER_PORT": str(flower_port), "FLOWER_ADDRESS": _LOOPBACK})
            password = credentials.whereabouts(environment, credentials.FLOWER_PASSWORD)
            say(f"Flower: http://{_LOOPBACK}:{flower_port}/ (user hfr; the password is in {password})")
        _supervise(supervisor, lambda: False)
    warn("Stopped. Runs on GitHub go on, and are followed again when HFR is back.")


def _configuration() -> tuple[Environment, Settings]:
    environment = Environment.read()
    settings = read_settings(environment.config_path)
    notifiers(settings)
    return environment, settings


def _begin(supervisor: Supervisor, batch: Batch, new: bool, yes: bool) -> str:
    """Returns the name of the plan's campaign."""
    context, store = supervisor.context, supervisor.context.store
    if batch.campaign:
        reader = find_campaign(context, batch.campaign)
    else:
        meant = admitting.meant_by(batch.summary, store.campaigns.live())
        reader = LiveCampaign(store, meant) if meant else None
    unfinished = reader.tally().unfinished if reader else 0
    start = admitting.how_to_start(
        batch.summary, reader.campaign if reader else None, unfinished, is_named=bool(batch.campaign), new=new
    )
    if reader and start is Start.RESUME:
        loading.load(context, name := reader.campaign.name)
        left = f"Resuming the campaign: {counted(unfinished, 'unfinished run')} of {name}."
        say(
            f"The campaign {name} has finished already; `hfr run --new` starts it over."
            if reader.campaign.is_over
            else left
        )
        return name
    if reader and start in (Start.REFUSE_EDITED, Start.REFUSE_OTHER):
        raise InputError(_refusal(reader.campaign, unfinished, start))
    admission.check_on_github(context, batch)
    if reader and start is Start.START_OVER:
        _end(supervisor, reader, yes)
        if batch.campaign:
            say(f"The earlier campaign of that name is kept as {keeping.make_way(context, batch.campaign)}.")
    receipt = admission.submit(context, batch, joining=False, taking_over=not new)
    describe_receipt(batch, receipt)
    return receipt.campaign


def _refusal(campaign: Campaign, unfinished: int, start: Start) -> str:
    name, left = campaign.name, counted(unfinished, "unfinished run") if unfinished else "the results"
    if start is Start.REFUSE_EDITED:
        what = f"the plan's deadline, priorities, gates or estimates have changed since the campaign {name} got it.\n"
        others = ""
    else:
        what = f"the campaign {name} has {left} of another plan, or of this one before it was changed.\n"
        others = "  `hfr submit` adds this plan to it\n  `hfr run --campaign NAME` runs it as a campaign of its own\n"
    return (
        f"{what}  `hfr apply` makes it match the plan, and `hfr run` then goes on with it\n{others}"
        "  `hfr run --new` cancels it and starts over\n"
        "  `hfr serve` goes on with it as it is"
    )


def _end(supervisor: Supervisor, reader: CampaignReader, yes: bool) -> None:
    context, name = supervisor.context, reader.campaign.name
    if reader.campaign.is_over:
        return
    if left := [run for run in reader.runs() if run.is_active or run.state is not State.FINISHED]:
        runs, under_way = counted(len(left), "unfinished run"), sum(run.is_active for run in left)
        confirm([f"This cancels the campaign's {runs}, {under_way} of them under way ({name})."], yes)

    def has_ended() -> bool:
        campaign = context.store.campaigns.get(name)
        if campaign and campaign.applying_since is None and context.store.runs.tally([campaign]).overall[State.QUEUED]:
            operating.cancel(context, [run.number for run in reader.runs() if run.state is State.QUEUED])
        return campaign is None or campaign.is_over

    operating.cancel(context, [run.number for run in left])
    _start_control_quietly(supervisor)
    _supervise(supervisor, has_ended)


def _start_control_quietly(supervisor: Supervisor) -> None:
    supervisor.start(Role.CONTROL, {EVENTS_ON_REQUEST: "1"})


def _supervise(supervisor: Supervisor, is_done: Callable[[], bool]) -> None:
    """Starts the other roles beside the control worker, which the caller has started, and tends them all."""
    store, disk_checked_at = supervisor.context.store, time.monotonic()
    others_at = time.monotonic() + _HEAD_START
    with progress() as view:
        while True:
            for news in supervisor.tend():
                view.tell(news)
            with suppress(RedisError):  # it is being restarted
                done = is_done()
                view.follow(store)
                if done:
                    return
                if time.monotonic() > others_at or scheduler.has_first_fill(store):
                    _start_others(supervisor)
                if time.monotonic() - disk_checked_at > _DISK_CHECK_INTERVAL:
                    disk_checked_at = time.monotonic()
                    supervisor.check_disk()
            time.sleep(_POLL)


def _start_others(supervisor: Supervisor) -> None:
    supervisor.start(Role.EXPORT)
    supervisor.start(Role.BEAT)
    context = supervisor.context
    if context.settings.health_checks or any(campaign.has_steps for campaign in context.store.campaigns.current()):
        supervisor.start(Role.STEPS)


def _sum_up(supervisor: Supervisor, name: str) -> int:
    context = supervisor.context
    notifications.notify(context, wait=30)
    picture, exports = overview(context.store, chosen=[read_campaign(context, name)]), export_paths(context)
    alerts = without_automatic_holds(picture.alerts, picture.testbeds)
    with suppress(OSError):
        print_lines(["", *display.node_table(picture), "", *map(display.alert_line, alerts)])
        print_lines([display.headline(picture)])
        say(f"Exports: {', '.join(str(path.absolute()) for path in exports)}")
    return int(picture.verdict.is_bad)


def _start_board(supervisor: Supervisor, host: str, port: int) -> None:
    environment = supervisor.context.environment
    credentials.credential(environment, credentials.API_TOKEN)
    supervisor.start(Role.BOARD, {"HFR_BOARD_HOST": host, "HFR_BOARD_PORT": str(port)})
    token = credentials.whereabouts(environment, credentials.API_TOKEN)
    say(f"Board: http://{f'[{host}]' if ':' in host else host}:{port}/ (the token for changes is in {token})")


def _check_port(host: str, port: int, option: str) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise HfrError(f"cannot listen on {host}:{port} ({error.strerror}); choose another with {option}") from None


def _stop_on_signals() -> None:
    stoppers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        stoppers.append(signal.SIGHUP)

    def stop(number: int, _: object) -> None:
        for stopper in stoppers:  # a second one ends this process, and with it all the others
            signal.signal(stopper, signal.SIG_DFL)
        raise _Stopped(number)

    for stopper in stoppers:
        signal.signal(stopper, stop)
