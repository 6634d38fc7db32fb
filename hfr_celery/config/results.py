"""A plan's `results`: where a run leaves the files with its tests."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from hfr_celery.config.validation import FileModel, Name
from hfr_celery.core.model.collection import Sources

_WRITTEN_PASSWORD = re.compile(r"https?://[^/:@]*:(?!@[\[{])[^/@]+@(?![\[{])", re.IGNORECASE)


class Results(FileModel):
    """Where JUnit XML, or Robot Framework's output.xml or report.html, is found: plain, gzipped or in a zip."""

    artifact: Name | None = None
    """The names of the workflow run's artifacts; * and ? are wild."""
    url: Name | None = None
    """An address, such as "@{LogUrl}/report.html.gz"."""
    file: Name | None = None
    """What an experiment or the `after` steps write, from @{TempFolder}; *, ? and ** are wild."""
    wait: float | None = Field(None, ge=0, le=24 * 60, allow_inf_nan=False)
    """Minutes to wait for an artifact or an address that is not there yet. By default, twice settle_time."""

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str | None) -> str | None:
        if url and not url.lower().startswith(("http://", "https://", "@{", "@[")):
            raise ValueError("it should start with https://, http:// or a variable; a path goes under `file`")
        if url and _WRITTEN_PASSWORD.match(url):
            raise ValueError("a password written here would be stored; use a parameter, such as @[Params.password]")
        return url

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not (self.artifact or self.url or self.file):
            raise ValueError("give an artifact, a url or a file")
        return self

    def sources(self) -> Sources:
        return Sources(self.artifact or "", self.url or "", self.file or "", self.wait and self.wait * 60)
