"""A node's entry under `health_checks` in the settings file."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from hfr_celery.config.validation import FileModel, Minutes, Name
from hfr_celery.core.model.health_checks import CheckSettings


class HealthCheck(FileModel):
    test_case: Name
    """The Name of a test case in dir_testcases."""
    every_minutes: Minutes | None = None
    """Also check an idle machine this often."""
    timeout_minutes: Minutes = 30
    """A check that takes longer has failed."""

    @property
    def settings(self) -> CheckSettings:
        return CheckSettings(self.test_case, self.timeout_minutes * 60, self.every_minutes and self.every_minutes * 60)


def _long_form(value: Any) -> Any:
    return {"test_case": value} if isinstance(value, str) else value


HealthCheckOrName = Annotated[HealthCheck, BeforeValidator(_long_form, json_schema_input_type=str | HealthCheck)]
