"""ELCM's test-case files: version 2, and the older layout that its UE files also have."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, create_model

from hfr_celery.config.document import Document, Location
from hfr_celery.config.steps import Step
from hfr_celery.config.validation import FileModel, Name, OrEmptyList, validate
from hfr_celery.errors import Fault, InputError

_Steps = Annotated[list[Step], OrEmptyList]


class _PortalData(FileModel):
    """What ELCM's portal and dashboards read. It has no effect here."""

    standard: Any = Field(None, alias="Standard")
    custom: Any = Field(None, alias="Custom")
    distributed: Any = Field(None, alias="Distributed")
    dashboard: Any = Field(None, alias="Dashboard")
    kpis: Any = Field(None, alias="KPIs")
    parameters: Any = Field(None, alias="Parameters")
    """Describes the inputs. It gives no defaults."""


class TestCaseFile(_PortalData):
    """One test case."""

    version: int = Field(alias="Version", ge=2, le=2)
    name: Name = Field(alias="Name")
    """What descriptors and plans call it."""
    sequence: _Steps = Field(alias="Sequence")
    """The top-level steps. Each needs an Order."""


# In the older layout every other key is a name, and holds that name's steps.
_NOT_NAMES = {"Version", *(field.alias for field in _PortalData.model_fields.values())}


@dataclass(frozen=True)
class Definition:
    """A named list of steps in a file. Nothing but its name has been checked."""

    name: str
    document: Document
    older_layout: bool = False

    def steps(self) -> list[Step]:
        if not self.older_layout:
            return validate(TestCaseFile, self.document).sequence
        model = create_model("OlderLayout", steps=(_Steps, Field(alias=self.name)))
        steps: list[Step] = dict(validate(model, self.document))["steps"]
        return steps

    def fault(self, location: Location, cause: str) -> Fault:
        """A fault at `location` in the list of steps."""
        return self.document.fault((self.name if self.older_layout else "Sequence", *location), cause)


def definitions_in(document: Document) -> list[Definition]:
    data = document.data
    if isinstance(data, dict) and data.get("Version", "1") == "1":
        if "Name" in data and "Sequence" in data:
            raise InputError(document.fault(("Version",), "a file with 'Name' and 'Sequence' needs 'Version: 2'"))
        if names := [key for key in data if key not in _NOT_NAMES]:
            return [Definition(name, document, older_layout=True) for name in names]
    name = data.get("Name") if isinstance(data, dict) else None
    return [Definition(name.strip() if isinstance(name, str) else validate(TestCaseFile, document).name, document)]
