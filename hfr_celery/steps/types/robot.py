"""The step that runs Robot Framework."""

import functools
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from xml.etree import ElementTree

import yaml
from pydantic import AfterValidator, Field

from hfr_celery.config.validation import VerdictName
from hfr_celery.core.model.verdicts import Verdict
from hfr_celery.core.templating.expansion import map_text
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError
from hfr_celery.steps.execution import numbered
from hfr_celery.steps.parameters import OneOrMany, Text
from hfr_celery.steps.programs import run_program
from hfr_celery.steps.types.archives import gather_archive

_REPORTS = ("output.xml", "log.html", "report.html", "xunit.xml")


def _folder_name(text: str) -> str:
    if "/" in text or text in ("", ".", ".."):
        raise ValueError("should be a plain name, since it names a folder")
    return text


class RobotFramework(StepType):
    """Runs test suites, and takes its verdict from their statistics."""

    executable: Text
    paths: Annotated[list[Text], Field(min_length=1), OneOrMany]
    cwd: Text = Field(alias="CWD")
    variables: dict[str, Any] = Field(default_factory=dict)
    gather_results: bool = True
    identifier: Annotated[Text, AfterValidator(_folder_name)] | None = None
    verdict_on_pass: VerdictName = Verdict.PASS
    verdict_on_fail: VerdictName = Verdict.FAIL

    def run(self, context: Context) -> None:
        folder = self._new_folder(context.job.temp_folder.absolute())
        output = (folder if self.gather_results else Path(self.cwd)) / "output.xml"
        earlier = _written_at(output)
        take = functools.partial(context.log, prefix="[CLI]")
        run_program(context, self._command(folder), self.cwd, take, context.check_stop)
        if _written_at(output) not in (None, earlier):
            context.job.keep_tests(output)
        if self.gather_results and (reports := [folder / name for name in _REPORTS if (folder / name).is_file()]):
            gather_archive(context, folder.with_name(f"{folder.name}.zip"), reports)
        if {self.verdict_on_pass, self.verdict_on_fail} != {Verdict.NOT_SET}:
            if _written_at(output) == earlier:
                raise AbortError(f"Robot Framework did not write {output}")
            context.upgrade(self.verdict_on_fail if _any_failed(output) else self.verdict_on_pass)

    def _new_folder(self, parent: Path) -> Path:
        """Each pass of a loop gets a folder of its own, so that it cannot read the results of another."""
        folders = numbered(parent, self.identifier or time.strftime("RobotFw%H%M%S", time.gmtime()))
        while True:
            with suppress(FileExistsError):
                (folder := next(folders)).mkdir()
                return folder

    def _command(self, folder: Path) -> list[str]:
        command = [self.executable, "--xunit", "xunit.xml"]
        if self.variables:
            file = folder / "variables.yml"
            file.write_text(yaml.safe_dump(map_text(self.variables, str)), encoding="utf-8")
            command += ["--variablefile", str(file)]
        if self.gather_results:
            command += ["--outputdir", str(folder)]
        return command + self.paths


def _written_at(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _any_failed(output: Path) -> bool:
    path: list[str] = []
    try:
        with output.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                if event == "end":
                    path.pop()
                    element.clear()  # the file can be gigabytes long
                    continue
                path.append(element.tag)
                if path[1:] == ["statistics", "total", "stat"]:
                    return int(element.get("fail", "")) != 0
    except (ElementTree.ParseError, ValueError) as error:
        raise AbortError(f"{output} is not usable: {error}") from None
    raise AbortError(f"{output} has no statistics")
