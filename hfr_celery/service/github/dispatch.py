"""Sends one dispatch, once."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from hfr_celery.config.plan import DEFAULT_REF
from hfr_celery.config.workflow_file import ID_INPUTS
from hfr_celery.core.blocking import failures
from hfr_celery.core.blocking.blocks import Conditions
from hfr_celery.core.blocking.failures import Failure, FailureKind
from hfr_celery.core.lifecycle import dispatching
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Route, Spec
from hfr_celery.core.templating.secrecy import mask
from hfr_celery.errors import HfrError
from hfr_celery.github.errors import RefusedError, as_failure
from hfr_celery.github.refusals import Blame, blame
from hfr_celery.github.workflows import as_sent, look_up
from hfr_celery.queues import Task
from hfr_celery.service.changes import update_attempt, update_blocks
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.github import availability
from hfr_celery.service.stages.variables import late_inputs


def dispatch(context: ServiceContext, run: Run, attempt: Attempt) -> None:
    """Raises a GitHubError only before anything is sent."""
    spec, hfr_id, github = run.spec, attempt.hfr_id, context.github
    if not (route := _route(context, spec)):
        return
    try:
        late = late_inputs(context, run, attempt)
    except HfrError as error:
        _block_workflow(context, spec, str(error))
        return

    def mark(run: Run, attempt: Attempt, conditions: Conditions) -> bool:
        if not dispatching.begin(run, attempt, conditions, route):
            return False
        attempt.late_inputs = {key: mask(value, late.secrets) for key, value in late.values.items()}
        attempt.name = mask(late.name, late.secrets)
        return True

    if not (availability.wait_for_write_turn(context) and update_attempt(context, run.number, hfr_id, mark)):
        return
    inputs = as_sent(route, spec.inputs | late.values) | {route.id_input: hfr_id}
    try:
        made = github.dispatch(
            route.file, route.ref or spec.ref, inputs, ask_for_id=not context.store.control.is_old_server()
        )
    except availability.FAILURES as error:
        _failed(context, run, hfr_id, route, error, mask(str(error), late.secrets))
        return
    update_attempt(
        context,
        run.number,
        hfr_id,
        lambda run, attempt, conditions: dispatching.accepted(run, attempt, made, conditions),
    )
    if made and context.store.lab.stays([made.id]):
        context.send(Task.SCHEDULE, node=spec.node)


def _route(context: ServiceContext, spec: Spec) -> Route | None:
    control = context.store.control
    if route := control.route(spec.route_key):
        return route
    with context.entering(f"route {spec.route_key}", wait=True):
        if route := control.route(spec.route_key):  # another thread has looked it up meanwhile
            return route
        try:
            lookup = look_up(context.github, spec.workflow, spec.ref, spec.id_input)
        except RefusedError as error:
            _block_workflow(context, spec, str(error))
            return None
        if lookup.faults:
            _block_workflow(context, spec, "\n".join(lookup.faults))
            return None
        control.set_route(spec.route_key, lookup.route)
        return lookup.route


def _failed(context: ServiceContext, run: Run, hfr_id: str, route: Route, error: HfrError, message: str) -> None:
    failure = Failure(_adapt_to_refusal(context, run.spec, route, error) or as_failure(error).kind, message)
    github_works = dispatching.needs_github_checked(failure) and availability.note_failure(context, error)
    update_attempt(context, run.number, hfr_id, partial(dispatching.failed, failure=failure, github_works=github_works))
    if github_works and failure.kind is FailureKind.UNANSWERED:
        context.send(Task.SEARCH)
    elif github_works:
        context.store.control.set_route(run.spec.route_key, None)  # the workflow's file may have changed


def _adapt_to_refusal(context: ServiceContext, spec: Spec, route: Route, error: HfrError) -> FailureKind | None:
    """Switch to the form of request that this server or workflow takes. None if the error's own kind stands."""
    match blame(error, route.id_input) if isinstance(error, RefusedError) else None:
        case Blame.INPUTS:
            return FailureKind.INPUTS_REFUSED
        case Blame.OLD_SERVER:
            context.store.control.set_old_server()
        case Blame.ID_INPUT if not spec.id_input and route.id_input == ID_INPUTS[0]:
            context.store.control.set_route(spec.route_key, replace(route, id_input=ID_INPUTS[1]))
        case Blame.REF if spec.ref == DEFAULT_REF and not route.ref and (branch := _default_branch(context)):
            context.store.control.set_route(spec.route_key, replace(route, ref=branch))
        case _:
            return None
    return FailureKind.WRONG_PROTOCOL


def _default_branch(context: ServiceContext) -> str | None:
    with suppress(*availability.FAILURES):
        return context.github.default_branch()
    return None


def _block_workflow(context: ServiceContext, spec: Spec, cause: str) -> None:
    update_blocks(context, partial(failures.workflow_failed, workflow_ref=spec.workflow_ref, cause=cause))
    context.store.control.set_route(spec.route_key, None)
