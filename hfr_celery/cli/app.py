"""The `hfr` command."""

import gc
import io
import signal
import sys
from importlib import import_module
from typing import Any

import click

from hfr_celery.cli.output import silence, warn
from hfr_celery.errors import HfrError, InputError

# HFR makes few cycles, and looking for some every 700 objects doubles the time that reading a campaign takes.
_OBJECTS_PER_COLLECTION = 50_000

# Each command's module, in the order in which the help lists them.
_MODULES = {
    "demo": "demo",
    "init": "setup",
    "check": "check",
    **dict.fromkeys(("run", "serve"), "run"),
    **dict.fromkeys(("submit", "wait"), "submit"),
    "apply": "apply",
    **dict.fromkeys(("campaigns", "gate"), "campaigns"),
    **dict.fromkeys(("status", "runs", "show"), "status"),
    "forecast": "forecast",
    **dict.fromkeys(("tests", "compare"), "findings"),
    "report": "report",
    **dict.fromkeys(("cancel", "retry", "collect", "prio", "pause", "resume"), "operate"),
    "testbed": "testbed",
    "exec": "execute",
    **dict.fromkeys(("role", "health"), "roles"),
    **dict.fromkeys(("schema", "completion"), "setup"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:  # a typo needs them all, for a suggestion
            module = import_module(f"hfr_celery.cli.{_MODULES[name]}")
            self.add_command(getattr(module, f"{name}_command"))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which here means a bad verdict
            silence(sys.stdout)
            sys.exit(128 + signal.SIGPIPE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="hfr_celery", message="hfr %(version)s")
def hfr() -> None:
    """Runs a release's test plan on scarce hardware testbeds.

    \b
    Examples:
      hfr demo                  see it work, on a simulated lab
      hfr check && hfr run      run the plan that app_conf.yaml names
      hfr status                how things stand
    """


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text may not fit the locale
    try:
        _check_arguments()
        hfr(prog_name="hfr")
    except HfrError as error:
        warn(str(error))
        sys.exit(error.exit_code)
    except Exception as error:
        if cause := _outside_cause(error):
            warn(cause)
            sys.exit(HfrError.exit_code)
        raise


def _check_arguments() -> None:
    for place, argument in enumerate(sys.argv[1:], 1):
        try:
            argument.encode()
        except UnicodeError:
            raise InputError(f"argument {place} is not {sys.getfilesystemencoding()} text") from None


def _outside_cause(error: Exception) -> str | None:
    """What to say of an error that is no bug."""
    from kombu.exceptions import OperationalError
    from redis import RedisError

    if isinstance(error, RedisError | OperationalError):
        return f"Redis cannot be used: {error}"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return None
