"""Keeps the backup, puts back from it what Redis has forgotten, and finds what GitHub shows beyond that."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import DecodeError

from hfr_celery.core.lifecycle import ids
from hfr_celery.core.lifecycle.recovering import Dispatch
from hfr_celery.core.model.runs import Run
from hfr_celery.core.phrases import counted
from hfr_celery.errors import HfrError
from hfr_celery.exports import files
from hfr_celery.queues import Task
from hfr_celery.service.campaigns import loading
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.backups import BackupFile, GoneBackError, MissingRecordError, Stamp
from hfr_celery.store.connection import Store

log = logging.getLogger(__name__)

_BACKUP_LEASE = 10  # seconds


def restore(context: ServiceContext) -> None:
    """Does nothing unless Redis is behind the backup, or is known to be damaged."""
    store, file = context.store, BackupFile(context.environment)
    stamp, doubt = file.stamp(), store.doubts.current()
    is_behind = bool(stamp and store.backups.is_behind(stamp))
    if not (is_behind or (doubt and doubt.is_damaged)):
        return
    store.doubts.begin(is_damaged=True)
    backup = file.read()
    done = store.repair(context.archive, stamp if backup else None, backup, is_backup_ahead=is_behind)
    if backup:
        with suppress(HfrError):  # an archive that cannot be used has its own alert
            loading.load_last(context)
    if stamp and not backup:
        file.path.replace(file.path.with_suffix(".damaged"))
    text = "Redis has lost data: it came back empty or rolled back, or a record was removed. "
    if backup:
        text += f"HFR has restored {counted(done.restored, 'run')} from {file.path}, and checks GitHub for more"
    else:
        text += "HFR has no backup here, and checks GitHub. If a campaign is gone, submit its plan again"
    store.doubts.note_loss(text, done.restored_plans, is_news=done.restored > 0)
    log.warning("%s", last_loss(store))
    context.send(Task.TICK, extra=True)


def restore_if_behind(context: ServiceContext) -> None:
    """For what a person is about to read or change. Mere damage is left to the workers, who have the backup."""
    if (stamp := BackupFile(context.environment).stamp()) and context.store.backups.is_behind(stamp):
        restore(context)


def last_loss(store: Store) -> str | None:
    """What people are to know of the last day's losses."""
    sentences = [store.doubts.last_loss()]
    if lost := store.doubts.lost_runs():
        which = f"{counted(len(lost), 'run')} ({', '.join(map(str, lost[:20]))})"
        sentences.append(f"Nothing is left of {which}; `hfr apply` queues what the plan still lacks")
    return ". ".join(filter(None, sentences)) or None


def back_up(context: ServiceContext) -> None:
    restore(context)
    _write_backup(context)


def back_up_change(context: ServiceContext) -> None:
    """For a person's change, before they are told that it is made: nothing else could bring it back."""
    restore(context)
    revision = context.store.backups.count_change()
    # A backup in a folder that is not the workers' would grow old, and one day bring finished runs back.
    if not context.environment.redis_url or BackupFile(context.environment).stamp():
        _write_backup(context, unless_it_has=revision)
    else:
        context.send_periodic(Task.EXPORT)


def _write_backup(context: ServiceContext, unless_it_has: float = math.inf) -> None:
    store, file = context.store, BackupFile(context.environment)
    with store.control.exclusive("backup", wait=_BACKUP_LEASE, lease=_BACKUP_LEASE) as is_alone:
        earlier = file.stamp()
        if is_alone and not (earlier and earlier.revision >= unless_it_has):
            _replace_backup(context, file, earlier)


def _replace_backup(context: ServiceContext, file: BackupFile, earlier: Stamp | None) -> None:
    store = context.store
    stamp = store.backups.stamp(store.control.now())
    problem = None
    try:
        file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(GoneBackError):  # the next tick restores it
            files.replace(file.path, store.backups.lines(stamp, earlier))
    except MissingRecordError:
        if store.backups.stamp(0).revision == stamp.revision:
            report_damage(context)
    except OSError as error:
        problem = f"the backup {file.path} cannot be written: {error.strerror}. Scheduling goes on"
    store.notices.set_problem("backup", problem)


def report_damage(context: ServiceContext) -> None:
    context.store.doubts.begin(is_damaged=True)
    context.send(Task.TICK, extra=True)


def report_broken_record(context: ServiceContext) -> bool:
    """Returns whether some run's record cannot be read, or may have been one that has just been repaired."""
    try:
        for _ in context.store.runs.all(context.store.campaigns.live()):
            pass
    except DecodeError:
        report_damage(context)
        return True
    return bool(context.store.doubts.current() or context.store.doubts.last_loss())


def unknown_dispatches(context: ServiceContext, since: float) -> tuple[dict[str, Dispatch], dict[str, float]]:
    """By their possible hfr_ids, the runs since then that Redis does not know; and the youngest age of their titles."""
    now = context.store.control.now()
    listed = list(context.github.runs_of_last(now - since))
    known = context.store.runs.numbers_of([run.id for run, _ in listed])
    dispatches: dict[str, Dispatch] = {}
    titles: dict[str, float] = {}
    for run, age in listed:
        if run.id not in known:
            titles.setdefault(title := run.display_title or "", age)
            for hfr_id in ids.IN_TEXT.findall(title):
                dispatches.setdefault(hfr_id, Dispatch(hfr_id, run, now - max(age, 0)))
    return dispatches, titles


def with_dispatches(runs: Iterable[Run], dispatches: dict[str, Dispatch]) -> Iterator[tuple[Run, list[Dispatch]]]:
    for run, hfr_ids in ids.owners(runs, dispatches) if dispatches else ():
        yield run, [dispatches[hfr_id] for hfr_id in hfr_ids]
