"""The variables of an attempt, for its late inputs and its steps."""

from pathlib import Path

import msgspec

from hfr_celery.core.expansion import Scope
from hfr_celery.core.inputs import planned_variables, run_variables, slice_variables
from hfr_celery.core.runs import Attempt, Program, Run, StageName
from hfr_celery.service.context import Context
from hfr_celery.service.vault import Vault


def load_program(context: Context, run: Run) -> Program:
    stored = context.store.campaigns.program(run.spec.program)
    return msgspec.convert(Vault(context.environment.state_dir).reveal(stored), Program)


def temp_root(context: Context) -> Path:
    return context.environment.state_dir / "temp"


def scope_of(context: Context, run: Run, attempt: Attempt, program: Program) -> Scope:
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
