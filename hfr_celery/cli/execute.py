"""`hfr exec`: runs test cases here and now."""

import json
import secrets
import signal
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hfr_celery.errors import InputError

if TYPE_CHECKING:
    from hfr_celery.config.descriptor import Descriptor
    from hfr_celery.config.settings import Settings
    from hfr_celery.config.steps import Step
    from hfr_celery.steps.job import Job, Outcome

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def exec_command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Test-case files. Without any, those that the descriptor names."),
    ] = None,
    descriptor_file: Annotated[
        Path | None, typer.Option("--descriptor", metavar="JSON_FILE", help="An ELCM experiment descriptor.")
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option("--param", metavar="K=V", help="Sets @[Params.K]. It can be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print {verdict, messages}, and log to stderr.")] = False,
) -> None:
    """Run test cases here and now, without Redis or any configuration file.

    Ctrl-C cancels the run, and a second one also stops the steps with NoStop. The exit code is 0 for a verdict up to
    Inconclusive, and 1 above it.

    \b
    Examples:
      hfr exec examples/testcases/ping.yml --param host=localhost
      hfr exec ping.yml throughput.yml --descriptor experiment.json --json
    """
    from hfr_celery.config.descriptor import Descriptor, parse_params, read_descriptor
    from hfr_celery.config.environment import Environment
    from hfr_celery.config.settings import default_settings, read_settings
    from hfr_celery.core.expansion import descriptor_variables
    from hfr_celery.steps.job import Job

    environment = Environment.read()
    settings = read_settings(environment.config_path) if environment.config_path.exists() else default_settings()
    descriptor = read_descriptor(descriptor_file) if descriptor_file else Descriptor.model_validate({})
    params = descriptor.parameters | parse_params(param or [])
    steps = _chosen_steps(files or [], descriptor, settings)
    execution_id = str(10**9 + secrets.randbelow(9 * 10**9))

    def log(line: str) -> None:
        print(line, file=sys.stderr if as_json else sys.stdout, flush=True)

    with tempfile.TemporaryDirectory(prefix="hfr-", ignore_cleanup_errors=True) as temp_folder:
        variables = descriptor_variables(descriptor.application, descriptor.reservation_time, params)
        variables |= {"ExecutionId": execution_id, "TempFolder": temp_folder, "SliceId": None, "DeployedSliceId": None}
        job = Job(
            variables=variables,
            params=params,
            settings=settings,
            temp_folder=Path(temp_folder),
            results_folder=environment.state_dir / "exec" / execution_id,
            known_hosts=environment.state_dir / "known_hosts",
            log=log,
        )
        outcome = _execute_until_signalled(steps, job)
    _report(outcome, log)
    if as_json:
        print(json.dumps({"verdict": outcome.verdict, "messages": outcome.messages}))
    raise typer.Exit(int(outcome.verdict.is_bad))


def _chosen_steps(files: list[Path], descriptor: "Descriptor", settings: "Settings") -> list["Step"]:
    from hfr_celery.steps.library import Library, steps_in

    named = descriptor.ues or descriptor.test_cases
    if not files and not named and descriptor.automated:
        raise InputError("nothing to run: give a test-case file, or a descriptor that names TestCases")
    given = steps_in(files)
    return given if files and descriptor.automated else Library(Path(settings.dir_testcases)).steps_for(descriptor)


def _execute_until_signalled(steps: list["Step"], job: "Job") -> "Outcome":
    from hfr_celery.steps.engine import execute

    def stop(number: int, _: object) -> None:
        (job.kill if job.cancel.is_set() and number == signal.SIGINT else job.cancel).set()

    handlers = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        # A handler that interrupted the steps' own thread could wait for a lock that this very thread holds.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(execute, steps, job).result()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _report(outcome: "Outcome", log: Callable[[str], None]) -> None:
    for file in outcome.files:
        log(f"Gathered: {file}")
    log(f"Verdict: {outcome.verdict}" + (" (aborted)" if outcome.aborted else ""))
