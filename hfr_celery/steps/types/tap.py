"""The step that runs an OpenTAP test plan."""

import math
import re
import time
from pathlib import Path

from pydantic import Field

from hfr_celery.config.settings import LogLevel, Tap
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import SoftError
from hfr_celery.steps.parameters import Text
from hfr_celery.steps.programs import run_program
from hfr_celery.steps.types.archives import gather_archive

CLOSING_SECONDS = 15.0

_VERDICTS = {0: Verdict.PASS, 20: Verdict.INCONCLUSIVE, 30: Verdict.FAIL}
_LEVELS = {"Debug": LogLevel.DEBUG, "Information": LogLevel.INFO, "Warning": LogLevel.WARNING, "Error": LogLevel.ERROR}
_LEVEL_FIELD = re.compile(rf": ({'|'.join(_LEVELS)}) +:")
_SHUTDOWN = re.compile(r'Resource "[^"]*" closed|Now exiting TAP CLI')


class TapExecute(StepType):
    """Runs a test plan, and takes its verdict from the exit code."""

    test_plan: Text
    externals: dict[str, Text] = Field(default_factory=dict)
    gather_results: bool = False

    def run(self, context: Context) -> None:
        tap = context.job.settings.tap
        if not tap.enabled:
            raise SoftError("OpenTAP is off; set Tap.Enabled in the settings file")
        watcher = _Watcher(context, tap.ensure_closed)
        try:
            code = run_program(context, self._command(tap), tap.folder, watcher.take, watcher.check)
        except TimeoutError:
            context.remark("OpenTAP shut down but did not exit, so its verdict is not known", LogLevel.WARNING)
            code = None
        if self.gather_results:
            _gather(context, Path(tap.results, str(context.scope.variables["ExecutionId"])))
        if code is not None and code not in _VERDICTS:
            raise SoftError(f"OpenTAP ended with exit code {code}")
        context.upgrade(Verdict.INCONCLUSIVE if code is None else _VERDICTS[code])

    def _command(self, tap: Tap) -> list[str]:
        externals = [word for name, value in self.externals.items() for word in ("-e", f"{name}={value}")]
        return [str(Path(tap.folder, tap.exe).absolute()), *["run"] * tap.open_tap, "-v", *externals, self.test_plan]


class _Watcher:
    """Logs OpenTAP's lines, and notices when it hangs after shutting down."""

    def __init__(self, context: Context, ensure_closed: bool) -> None:
        self._context, self._ensure_closed = context, ensure_closed
        self._deadline = math.inf

    def take(self, text: str) -> None:
        for line in text.splitlines():
            field = _LEVEL_FIELD.search(line)
            self._context.log(line, _LEVELS[field[1]] if field else LogLevel.INFO, "[TAP]")
            if self._ensure_closed and _SHUTDOWN.search(line):
                self._deadline = time.monotonic() + CLOSING_SECONDS

    def check(self) -> None:
        self._context.check_stop()
        if time.monotonic() > self._deadline:
            raise TimeoutError


def _gather(context: Context, results: Path) -> None:
    if results.is_dir():
        archive = context.job.temp_folder / time.strftime("Results%y%m%d%H%M%S.zip", time.gmtime())
        gather_archive(context, archive, folders=[results])
    else:
        context.remark(f"there are no results to gather in {results}", LogLevel.WARNING)
