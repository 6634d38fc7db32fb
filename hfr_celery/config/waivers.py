"""The waivers file."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hfr_celery.config.document import Document, read_document
from hfr_celery.config.validation import FileModel, Name, OrEmptyList, validate
from hfr_celery.core.findings.waivers import Waiver


def _day(value: Any) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("write it as 2027-01-31") from None


class WaiverEntry(FileModel):
    test: Name = "*"
    """The tests' names; * and ? are wild, and leading suites can be left out."""
    job: Name = "*"
    """The job as `hfr tests` shows it, its name, or one of its inputs."""
    node: Name = "*"
    reason: Name
    """Why the failure is accepted."""
    ticket: Name
    """Where it is tracked: an id, or an address."""
    until: Annotated[date | None, BeforeValidator(_day, json_schema_input_type=str)] = None
    """The last day on which it holds."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.model_fields_set & {"test", "job", "node"}:
            raise ValueError("a waiver needs a test, a job or a node, or it would excuse everything")
        return self


class WaiversFile(FileModel):
    """Failures that are known and accepted."""

    waivers: Annotated[list[WaiverEntry], OrEmptyList] = Field(default_factory=list)


def read_waivers(path: Path) -> list[Waiver]:
    """The list may stand by itself, without the key `waivers`."""
    document = read_document(path)
    if document.data is None or isinstance(document.data, list):
        document = Document(document.source, _Under(document.data), document.faults)
    return [
        Waiver(**entry.model_dump(), line=document.fault(("waivers", index), "").line)
        for index, entry in enumerate(validate(WaiversFile, document).waivers)
    ]


class _Under(dict[str, Any]):
    """A bare list under its key, with the lines that a document's mappings have."""

    def __init__(self, entries: list[Any] | None) -> None:
        super().__init__(waivers=entries)
        self.lines = {"waivers": 1}
