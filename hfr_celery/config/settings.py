"""The settings file, `app_conf.yaml`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from hfr_celery.config.document import Document, read_document
from hfr_celery.config.environment import DEFAULT_CONFIG, user_path
from hfr_celery.config.health_checks import HealthCheckOrName
from hfr_celery.config.quiet import Windows
from hfr_celery.config.validation import FileModel, Name, VerdictName, any_case, validate
from hfr_celery.core.model.gaps import GapRule
from hfr_celery.core.model.policy import Policy

_DEFAULT = Policy()
_OFF_BY_WORD = ("auto_hold_minutes", "gap_after_hours")  # left empty, these keep their defaults

Positive = Annotated[float, Field(gt=0, le=1e8, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]
PathText = Annotated[Name, AfterValidator(lambda text: str(user_path(text)))]


def _is_off(value: Any) -> bool:
    return str(value).lower() in ("off", "false", "none")


def _not_yaml(path: str) -> str:
    if path.lower().endswith((".yaml", ".yml")):
        raise ValueError("HFR overwrites this file, so it must not be a YAML file")
    return path


ExportPath = Annotated[PathText, AfterValidator(_not_yaml)]
PositiveOrOff = Annotated[
    Positive | None,
    BeforeValidator(
        lambda value: None if _is_off(value) else value, json_schema_input_type=Positive | Literal["off", False] | None
    ),
]


class LogLevel(StrEnum):
    NOTSET = "NOTSET"
    DEBUG = "DEBUG"
    INFO = "INFO"
    WARNING = "WARNING"
    ERROR = "ERROR"
    CRITICAL = "CRITICAL"


class Tap(FileModel):
    """Where OpenTAP is installed, for `Run.TapExecute`."""

    enabled: bool = Field(False, alias="Enabled")
    open_tap: bool = Field(True, alias="OpenTap")
    exe: str = Field("tap.exe", alias="Exe")
    folder: str = Field("C:/Program Files/OpenTAP", alias="Folder")
    results: str = Field("C:/Program Files/OpenTAP/Results", alias="Results")
    ensure_closed: bool = Field(True, alias="EnsureClosed")


class Settings(FileModel):
    """HFR's settings."""

    logging_level: Annotated[LogLevel, any_case(LogLevel)] = LogLevel.INFO
    sleep_interval: Positive = _DEFAULT.tick_interval
    """Seconds between management ticks."""
    re_run_canceled: bool | None = None
    """Run a cancelled run again. Off by default."""
    re_run_cancelled: bool | None = None
    """Another spelling of re_run_canceled."""
    nr_of_re_runs: Count = _DEFAULT.max_re_runs
    """Re-runs after the first attempt."""
    max_waiting_time: Positive = _DEFAULT.max_waiting_time / 60
    """Minutes that a started run may go without a testbed."""
    max_gha_retries: Count = _DEFAULT.max_denials
    """Ticks in a row on which GitHub may deny knowing a run."""
    run_config: PathText | None = None
    """The plan."""
    dir_testbeds: PathText | None = None
    """The folder of topology files."""
    oper_data: ExportPath = "oper/data.json"
    csv_data: ExportPath = "oper/data.csv"
    testbed_data: ExportPath = "oper/testbeds.csv"
    run_log_url: str | None = None
    """Base of the Log column."""
    keep_old_oper_data: bool = False
    """Keep a finished campaign's runs in the next one, and do not repeat them."""
    settle_time: Positive = _DEFAULT.settle_time
    """Seconds that GitHub gets to show an effect, and a finished job gets to release its machine."""
    github_writes_per_minute: Positive = 60
    """Pace of dispatches and cancels, across all workers."""
    slots: dict[Name, Annotated[int, Field(ge=1)]] | None = None
    """How many runs at once on each node that has no topology files."""
    quiet_windows: dict[Name, Windows] | None = None
    """By node, the times in which HFR starts nothing there."""
    dir_testcases: PathText = "testcases"
    """The folder of test cases."""
    verdict_on_error: VerdictName = Field(_DEFAULT.verdict_on_error, alias="VerdictOnError")
    """The verdict that an error gives."""
    tap: Tap = Field(default_factory=lambda: Tap.model_validate({}), alias="Tap")
    auto_hold_minutes: PositiveOrOff = None
    """How long a bad machine is held the first time; by default, this follows from settle_time. `off` holds none."""
    gap_after_hours: PositiveOrOff = _DEFAULT.gaps.after and _DEFAULT.gaps.after / 3600
    """After HFR has had a machine reserved for so long, it leaves it free for other people's jobs. `off` never does."""
    gap_minutes: Positive = _DEFAULT.gaps.length / 60
    """How long it is left free. Make it longer than the pause between a job's tries."""
    require_results: bool = True
    """Repeat an attempt that has no result, take out bad machines, and brake. With false, any failure is a result."""
    health_checks: dict[Name, HealthCheckOrName] | None = None
    """For each node, the test case that a machine must pass to return from an automatic hold."""
    notify: list[SecretStr] = Field(default_factory=list)
    """Apprise URLs to send notifications to."""

    @model_validator(mode="before")
    @classmethod
    def _tap_may_be_off(cls, data: Any) -> Any:
        if isinstance(data, dict) and _is_off(data.get("Tap", "")):
            return data | {"Tap": {}}
        return data

    @model_validator(mode="before")
    @classmethod
    def _empty_is_not_off(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in _OFF_BY_WORD}

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> "Settings":
        if {self.re_run_canceled, self.re_run_cancelled} == {True, False}:
            raise ValueError("re_run_canceled and re_run_cancelled are one setting, and they differ")
        exports = {os.path.normpath(path) for path in (self.oper_data, self.csv_data, self.testbed_data)}
        if len(exports - {os.path.normpath(self.run_config or "")}) < 3:
            raise ValueError("oper_data, csv_data and testbed_data must be three different files, and not the plan")
        return self

    @property
    def policy(self) -> Policy:
        return Policy(
            tick_interval=self.sleep_interval,
            settle_time=self.settle_time,
            max_waiting_time=self.max_waiting_time * 60,
            re_run_canceled=bool(self.re_run_canceled or self.re_run_cancelled),
            max_re_runs=self.nr_of_re_runs,
            max_denials=self.max_gha_retries,
            verdict_on_error=self.verdict_on_error,
            slots=self.slots or {},
            health_checks={node: check.settings for node, check in (self.health_checks or {}).items()},
            quiet_windows={node: [w.record for w in own] for node, own in (self.quiet_windows or {}).items() if own},
            require_results=self.require_results,
            holds_bad_machines=self.require_results
            and (bool(self.auto_hold_minutes) or "auto_hold_minutes" not in self.model_fields_set),
            first_hold=self.auto_hold_minutes and self.auto_hold_minutes * 60,
            gaps=GapRule(self.gap_after_hours and self.gap_after_hours * 3600, self.gap_minutes * 60),
            log_url=(self.run_log_url or "").rstrip("/"),
        )


def read_settings(path: Path) -> Settings:
    return validate(Settings, read_document(path))


def settings_if_any(path: Path) -> Settings | None:
    """For commands that work without the file. One that PATH_CONFIG names must exist all the same."""
    return None if path == Path(DEFAULT_CONFIG) and not path.exists() else read_settings(path)


def default_settings() -> Settings:
    return validate(Settings, Document("defaults", {}))
