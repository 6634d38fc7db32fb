"""The variables of an attempt, for its late inputs and its steps."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hfr_celery.config.named_secrets import named_secrets, why_missing
from hfr_celery.core.model.attempts import Attempt
from hfr_celery.core.model.runs import Run
from hfr_celery.core.model.specs import Program, StageName
from hfr_celery.core.model.views import log_url
from hfr_celery.core.templating.expansion import Scope, expand, placeholders
from hfr_celery.core.templating.inputs import planned_variables, run_name, run_variables, slice_variables
from hfr_celery.core.templating.secrecy import secret_values, secrets_within
from hfr_celery.errors import HfrError
from hfr_celery.service.context import ServiceContext
from hfr_celery.store.vault import Vault

_SECRETS = "@secrets"  # among published values: the secrets within the others. Its name makes it a secret too


class LateInputs(NamedTuple):
    """The inputs that are expanded at dispatch."""

    values: dict[str, str]
    name: str  # the run's name with these inputs
    secrets: set[str]  # what to mask wherever the values or the name are stored


def load_program(context: ServiceContext, run: Run) -> Program:
    stored = context.store.campaigns.program(run.campaign, run.spec.program)
    return msgspec.convert(Vault(context.environment.state_dir).reveal(stored), Program)


def temp_root(context: ServiceContext) -> Path:
    return context.environment.state_dir / "temp"


def scope_of(context: ServiceContext, run: Run, attempt: Attempt, program: Program) -> Scope:
    before = attempt.stages.get(StageName.BEFORE)
    published = Vault(context.environment.state_dir).reveal(before.published) if before else {}
    tap = context.settings.tap
    variables = {
        **(placed_variables(context, run, attempt) if attempt.reserved_at is not None else {}),
        **planned_variables(program),
        **run_variables(run.spec.node, run.spec.repeat),
        **slice_variables(published),
        "ExecutionId": attempt.hfr_id,
        "TempFolder": str(temp_root(context) / attempt.hfr_id),
        "TapFolder": tap.folder,
        "TapResults": tap.results,
    }
    return Scope(variables, program.params, published, named_secrets())


def placed_variables(context: ServiceContext, run: Run, attempt: Attempt) -> dict[str, object]:
    """The variables that are known only once the attempt has its testbed, or its run on GitHub."""
    testbed = context.store.lab.layout().testbed_on(attempt.machine or "", run.spec.node)
    known = testbed.all_variables if testbed else {"TestbedHost": "", "TestbedLock": ""}
    variables: dict[str, object] = {**known, "Testbed": attempt.testbed}
    if github := attempt.github:
        logs = log_url(context.settings.policy.log_url, attempt.name or run.spec.name, attempt)
        variables |= {"RunId": github.id, "RunUrl": github.html_url or "", "LogUrl": logs or ""}
    return variables


def stored_values(context: ServiceContext, published: dict[str, Any], secrets: Iterable[str]) -> dict[str, Any]:
    """What Redis keeps of the values that `before` steps published, which may hold any of `secrets`."""
    within = secrets_within(published, secrets)
    return Vault(context.environment.state_dir).conceal(published | ({_SECRETS: within} if within else {}))


def late_inputs(context: ServiceContext, run: Run, attempt: Attempt) -> LateInputs:
    """Raises an HfrError if a secret cannot be had."""
    if not run.spec.late_inputs:
        return LateInputs({}, "", set())
    program = load_program(context, run)
    scope = scope_of(context, run, attempt, program)
    for found in (found for text in run.spec.late_inputs.values() for found in placeholders(text)):
        if found.group == "Secret" and found.default is None and not found.is_known(scope):
            raise HfrError(why_missing(found.key))
        if found.group is None and run.spec.testbed_input and found.key not in scope.variables:
            raise HfrError(f"an input uses @{{{found.key}}}, which is no variable of {attempt.testbed}")
    values = expand(run.spec.late_inputs, scope)
    name = run_name(program.name_template, {"node": run.spec.node} | run.spec.inputs | values, scope)
    secrets = secret_values([scope.params, scope.published, program.secret_inputs, values])
    return LateInputs(values, name, secrets | set(scope.secrets.values()))
