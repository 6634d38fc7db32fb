"""Sets up the steps of a stage or a health check for this worker."""

from pathlib import Path

from hfr_celery.config.testbed_file import TestbedFile
from hfr_celery.core.templating.expansion import Scope
from hfr_celery.core.templating.secrecy import secret_values
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.step_logs import results_folder
from hfr_celery.service.stages.leasing import LeaseHolder
from hfr_celery.service.stages.log import StageLog
from hfr_celery.steps.job import StepJob


def make_job(
    context: ServiceContext,
    execution_id: str,
    scope: Scope,
    temp_folder: Path,
    testbed: TestbedFile | None,
    holder: LeaseHolder,
    log: StageLog,
) -> StepJob:
    variables = {**scope.variables, **(testbed.secret_variables if testbed else {})}
    return StepJob(
        variables=variables,
        params=scope.params,
        published=scope.published,
        settings=context.settings,
        temp_folder=temp_folder,
        results_folder=results_folder(context.environment, execution_id),
        host_keys=lambda: context.store.host_keys,
        known_hosts=context.environment.known_hosts,
        testbed_login=testbed.login if testbed else None,
        cancel=holder.cancel,
        kill=holder.kill,
        lease=holder.lease,
        log=log.add,
        on_failure=log.add_failure,
        secrets=secret_values(variables),
    )
