"""Zip files among a run's results."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import SoftError
from hfr_celery.steps.parameters import OneOrMany, Text


class CompressFiles(StepType):
    """Zips files and the content of folders, and adds the archive to the results."""

    files: Annotated[list[Text], OneOrMany] = Field(default_factory=list)
    folders: Annotated[list[Text], OneOrMany] = Field(default_factory=list)
    output: Text

    def run(self, context: Context) -> None:
        gather_archive(context, Path(self.output), list(map(Path, self.files)), list(map(Path, self.folders)))


def gather_archive(context: Context, output: Path, files: Sequence[Path] = (), folders: Sequence[Path] = ()) -> None:
    """Entries are named from the folder that all of `files` and `folders` have in common."""
    files = [file.parent.resolve() / file.name for file in files]
    folders = [folder.resolve() for folder in folders]
    missing = [file for file in files if not file.is_file()] + [folder for folder in folders if not folder.is_dir()]
    if missing:
        raise SoftError(f"cannot write {output}: not found: {', '.join(map(str, missing))}")
    root = os.path.commonpath([*(file.parent for file in files), *folders] or [output])
    content = {*files, *(path for folder in folders for path in folder.rglob("*") if path.is_file())}
    try:
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in sorted(content - {output.resolve()}):
                context.check_stop()
                archive.write(file, file.relative_to(root))
        context.execution.gather(output, context.check_stop)
    except OSError as error:
        raise SoftError(f"cannot write {output}: {error}") from None
