"""Steps that run a command, here or on another host."""

import functools
from dataclasses import replace
from typing import Annotated

from pydantic import Field, PlainValidator

from hfr_celery.config.logins import Login
from hfr_celery.core.templating.expansion import Expanded
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import AbortError, SoftError
from hfr_celery.steps.parameters import Host, Port, Text, as_template
from hfr_celery.steps.programs import run_program
from hfr_celery.steps.shell import READ_SCRIPT, script


def _word(value: object) -> Expanded:
    return as_template(str(value).lower() if isinstance(value, bool) else value)  # `true` and `false` are programs


def _command(value: object) -> Expanded | list[str]:
    return [str(_word(item)) for item in value] if isinstance(value, list) and value else _word(value)


class CliExecute(StepType):
    """Runs a command line in the shell, or a list of arguments without one."""

    parameters: Annotated[Expanded | list[str], PlainValidator(_command, json_schema_input_type=str | list[str])]
    cwd: Text = Field(alias="CWD")

    def run(self, context: Context) -> None:
        if isinstance(self.parameters, list):
            command, given = self.parameters, ""
        else:
            command, given = ["/bin/sh", "-c", READ_SCRIPT], script(self.parameters)
        take = functools.partial(context.log, prefix="[CLI]")
        check_exit(run_program(context, command, self.cwd, take, context.check_stop, given))


class CliSsh(StepType):
    """Runs a command line on another host; without a Hostname, on the run's testbed."""

    hostname: Host | None = None
    port: Port | None = None
    username: Text | None = None
    certificate: Text | None = None
    command: Annotated[Expanded, PlainValidator(_word, json_schema_input_type=str)]
    supervise: bool = True

    def run(self, context: Context) -> None:
        from hfr_celery.steps.remote import run_remotely

        login = self._login(context.job.testbed_login)
        check_exit(run_remotely(context, login, self.command, supervise=self.supervise))

    def _login(self, testbed: Login | None) -> Login:
        """The testbed's password or key goes only to the testbed's own host, port and user."""
        if self.hostname is None:
            if testbed is None:
                raise AbortError("'Hostname' is missing, and no topology file gives this run a host to log in to")
            named = Login(testbed.host, self.port or testbed.port, self.username or testbed.username)
        else:
            named = Login(self.hostname, self.port, self.username)
        if self.certificate:
            return replace(named, key_file=self.certificate)
        is_testbed = testbed and named.address == testbed.address and named.username in (None, testbed.username)
        return testbed if testbed and is_testbed else named


def check_exit(code: int | None) -> None:
    if code is None:
        raise SoftError("the connection ended before the command did")
    if code:
        raise SoftError(f"the command ended with exit code {code}" if code > 0 else f"signal {-code} ended the command")
