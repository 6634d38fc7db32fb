"""The variables of an attempt, for its late inputs and its steps."""

from pathlib import Path

import msgspec

from hfr_celery.core.model.runs import Attempt, Program, Run, StageName
from hfr_celery.core.templating.expansion import Scope
from hfr_celery.core.templating.inputs import planned_variables, run_variables, slice_variables
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.stages.vault import Vault


def load_program(context: ServiceContext, run: Run) -> Program:
    stored = context.store.campaigns.program(run.spec.program)
    return msgspec.convert(Vault(context.environment.state_dir).reveal(stored), Program)


def temp_root(context: ServiceContext) -> Path:
    return context.environment.state_dir / "temp"


def scope_of(context: ServiceContext, run: Run, attempt: Attempt, program: Program) -> Scope:
    before = attempt.stages.get(StageName.BEFORE)
    published = Vault(context.environment.state_dir).reveal(before.published) if before else {}
    tap = context.settings.tap
    variables = {
        **planned_variables(program),
        **run_variables(run.spec.node, run.spec.repeat),
        **slice_variables(published),
        "ExecutionId": attempt.hfr_id,
        "TempFolder": str(temp_root(context) / attempt.hfr_id),
        "TapFolder": tap.folder,
        "TapResults": tap.results,
    }
    return Scope(variables, program.params, published)
