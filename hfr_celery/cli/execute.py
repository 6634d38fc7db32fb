"""`hfr exec`: runs test cases here and now."""

import json
import secrets
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hfr_celery.cli import options
from hfr_celery.cli.output import silence, warn
from hfr_celery.errors import InputError

if TYPE_CHECKING:
    from hfr_celery.config.descriptor import Descriptor
    from hfr_celery.config.settings import Settings
    from hfr_celery.config.steps import Step
    from hfr_celery.core.model.host_keys import Pins
    from hfr_celery.steps.job import StepJob, StepsOutcome

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@click.command()
@click.argument("files", nargs=-1, type=options.FILE, metavar="[FILE]...")
@click.option(
    "--descriptor", "descriptor_file", type=options.FILE, metavar="JSON_FILE", help="An ELCM experiment descriptor."
)
@options.params
@click.option("--json", "as_json", is_flag=True, help="Print {verdict, messages}, and log to stderr.")
def exec_command(files: Sequence[Path], descriptor_file: Path | None, params: Sequence[str], as_json: bool) -> None:
    """Run test cases here and now.

    It needs neither Redis nor a settings file. Without files, it runs the test cases that the descriptor names. Ctrl-C
    cancels the run, and a second one also stops the steps with NoStop. The exit code is 0 for a verdict up to
    Inconclusive, and 1 above it.

    \b
    Examples:
      hfr exec examples/testcases/ping.yml --param host=localhost
      hfr exec ping.yml throughput.yml --descriptor experiment.json --json
    """
    from hfr_celery.config.descriptor import Descriptor, parse_params, read_descriptor
    from hfr_celery.config.environment import Environment
    from hfr_celery.config.settings import default_settings, settings_if_any
    from hfr_celery.core.templating.expansion import descriptor_variables
    from hfr_celery.steps.job import StepJob

    environment = Environment.read()
    settings = settings_if_any(environment.config_path) or default_settings()
    descriptor = read_descriptor(descriptor_file) if descriptor_file else Descriptor.model_validate({})
    values = descriptor.parameters | parse_params(params)
    steps = _chosen_steps(list(files), descriptor, settings)
    execution_id = str(10**9 + secrets.randbelow(9 * 10**9))
    stream = sys.stderr if as_json else sys.stdout

    def log(line: str) -> None:
        try:
            print(line, file=stream, flush=True)
        except OSError:  # the steps, and above all those that clean up, matter more than their log
            silence(stream)

    if warning := descriptor.warning():
        warn(f"warning: {warning}")

    def pinned_keys() -> "Pins | None":
        from hfr_celery.local.host_keys import pins_if_any

        return pins_if_any(environment)

    with tempfile.TemporaryDirectory(prefix="hfr-", ignore_cleanup_errors=True) as temp_folder:
        variables = descriptor_variables(descriptor.application, descriptor.reservation_time, values)
        variables |= {"ExecutionId": execution_id, "TempFolder": temp_folder, "SliceId": None, "DeployedSliceId": None}
        job = StepJob(
            variables=variables,
            params=values,
            settings=settings,
            temp_folder=Path(temp_folder),
            results_folder=environment.state_dir / "exec" / execution_id,
            host_keys=pinned_keys,
            known_hosts=environment.known_hosts,
            log=log,
        )
        outcome = _execute_until_signalled(steps, job)
    _report(outcome, log)
    if as_json:
        click.echo(json.dumps({"verdict": outcome.verdict, "messages": outcome.messages}))
    sys.exit(int(outcome.verdict.is_bad))


def _chosen_steps(files: list[Path], descriptor: "Descriptor", settings: "Settings") -> list["Step"]:
    from hfr_celery.steps.library import Library, steps_in

    named = descriptor.ues or descriptor.test_cases
    if not files and not named and descriptor.automated:
        raise InputError("nothing to run: give a test-case file, or a descriptor that names TestCases")
    given = steps_in(files)
    return given if files and descriptor.automated else Library(Path(settings.dir_testcases)).steps_for(descriptor)


def _execute_until_signalled(steps: list["Step"], job: "StepJob") -> "StepsOutcome":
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


def _report(outcome: "StepsOutcome", log: Callable[[str], None]) -> None:
    for file in outcome.files:
        log(f"Gathered: {file}")
    log(f"Verdict: {outcome.verdict}" + (" (aborted)" if outcome.aborted else ""))
