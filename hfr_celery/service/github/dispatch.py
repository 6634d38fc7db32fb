"""Sends one dispatch, once."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from hfr_celery.config.workflow_file import ID_INPUTS
from hfr_celery.core.blocking import blocks
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.lifecycle import actions, dispatching
from hfr_celery.core.model.runs import Attempt, Route, Run, Spec
from hfr_celery.core.templating.expansion import expand
from hfr_celery.core.templating.inputs import run_name
from hfr_celery.core.templating.secrecy import mask, secret_values
from hfr_celery.errors import HfrError
from hfr_celery.github.errors import NotSentError, RefusedError, UnavailableError
from hfr_celery.github.refusals import Blame, blame
from hfr_celery.github.workflows import look_up
from hfr_celery.queues import Task
from hfr_celery.service.changes import update_attempt
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.service.stages.variables import load_program, scope_of

log = logging.getLogger(__name__)


class _LateInputs(NamedTuple):
    values: dict[str, str]
    name: str
    secrets: set[str]


def dispatch(context: ServiceContext, run: Run, attempt: Attempt) -> None:
    """Raises a GitHubError only before anything is sent."""
    spec, hfr_id, github = run.spec, attempt.hfr_id, context.github
    if not (route := _route(context, spec)):
        return
    try:
        late = _late_inputs(context, run, attempt)
    except HfrError as error:
        _pause_workflow(context, spec, str(error))
        return

    def mark(run: Run, attempt: Attempt, conditions: Conditions) -> bool:
        if actions.next_action(run, conditions) != (actions.Call.DISPATCH, attempt):
            return False
        dispatching.mark_sent(attempt, route.id_input, conditions.now)
        attempt.late_inputs = {key: mask(value, late.secrets) for key, value in late.values.items()}
        attempt.name = mask(late.name, late.secrets)
        return True

    if not (availability.wait_for_write_turn(context) and update_attempt(context, run.number, hfr_id, mark)):
        return
    inputs = spec.inputs | late.values | {route.id_input: hfr_id}
    try:
        made = github.dispatch(route.file, spec.ref, inputs, ask_for_id=not context.store.control.is_old_server())
    except availability.FAILURES as error:
        _failed(context, run, hfr_id, route, error, mask(str(error), late.secrets))
        return
    update_attempt(
        context,
        run.number,
        hfr_id,
        lambda run, attempt, conditions: dispatching.accepted(run, attempt, made, conditions),
    )
    context.store.control.unblock(blocks.workflow_scope(spec.workflow_ref))
    if made and context.store.lab.sightings([made.id]):
        context.send(Task.SCHEDULE, node=spec.node)


def _route(context: ServiceContext, spec: Spec) -> Route | None:
    control = context.store.control
    with context.entering(f"route {spec.route_key}", wait=True):
        if route := control.route(spec.route_key):
            return route
        try:
            lookup = look_up(context.github, spec.workflow, spec.ref, spec.id_input)
        except RefusedError as error:
            _pause_workflow(context, spec, str(error))
            return None
        if lookup.faults:
            _pause_workflow(context, spec, "\n".join(lookup.faults))
            return None
        control.set_route(spec.route_key, lookup.route)
        return lookup.route


def _late_inputs(context: ServiceContext, run: Run, attempt: Attempt) -> _LateInputs:
    if not run.spec.late_inputs:
        return _LateInputs({}, "", set())
    program = load_program(context, run)
    scope = scope_of(context, run, attempt, program)
    values = expand(run.spec.late_inputs, scope)
    name = run_name(program.name_template, run.spec.inputs | values, scope)
    return _LateInputs(values, name, secret_values([scope.params, scope.published, program.secret_inputs]))


def _failed(context: ServiceContext, run: Run, hfr_id: str, route: Route, error: HfrError, message: str) -> None:
    """The block is set before the run goes back to the queue, or it would be started again at once."""

    def record(outcome: Callable[[Run, Attempt, Conditions, str], None]) -> None:
        update_attempt(
            context, run.number, hfr_id, lambda run, attempt, conditions: outcome(run, attempt, conditions, message)
        )

    if isinstance(error, UnavailableError) and not isinstance(error, NotSentError):
        record(dispatching.unanswered)
        if availability.note_failure(context, error):
            context.send(Task.SEARCH)
        return
    if not isinstance(error, RefusedError):
        if availability.note_failure(context, error):  # reads get through, and writes do not
            _pause_workflow(context, run.spec, message)
    elif (culprit := blame(error, route.id_input)) is Blame.INPUTS:
        record(dispatching.rejected)
        return
    elif culprit is Blame.OLD_SERVER:
        context.store.control.set_old_server()
    elif culprit is Blame.ID_INPUT and not run.spec.id_input and route.id_input == ID_INPUTS[0]:
        context.store.control.set_route(run.spec.route_key, Route(route.file, ID_INPUTS[1], route.first_title))
    elif availability.note_failure(context, error):
        _pause_workflow(context, run.spec, message)
    record(dispatching.not_made)


def _pause_workflow(context: ServiceContext, spec: Spec, cause: str) -> None:
    control, scope = context.store.control, blocks.workflow_scope(spec.workflow_ref)
    conditions = control.conditions()
    reason = (
        f"{spec.workflow_ref} cannot be dispatched: {cause}\nHFR tries again by itself; `hfr resume` does so at once"
    )
    log.warning("%s", reason)
    control.block(
        blocks.strike(
            conditions.blocks.get(scope), scope, reason, min(conditions.policy.settle_time, 60), conditions.now
        )
    )
    control.set_route(spec.route_key, None)
