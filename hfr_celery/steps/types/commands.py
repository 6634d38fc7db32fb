"""Steps that run a command, here or on another host."""

import functools
from typing import Annotated

from pydantic import Field, PlainValidator

from hfr_celery.core.templating.expansion import Expanded
from hfr_celery.steps.base import StepType
from hfr_celery.steps.context import Context
from hfr_celery.steps.errors import SoftError
from hfr_celery.steps.parameters import Host, Port, Text, as_template
from hfr_celery.steps.programs import run_program
from hfr_celery.steps.shell import script


def _word(value: object) -> Expanded:
    return as_template(str(value).lower() if isinstance(value, bool) else value)  # `true` and `false` are programs


def _command(value: object) -> Expanded | list[str]:
    return [str(_word(item)) for item in value] if isinstance(value, list) and value else _word(value)


class CliExecute(StepType):
    """Runs a command line in the shell, or a list of arguments without one."""

    parameters: Annotated[Expanded | list[str], PlainValidator(_command, json_schema_input_type=str | list[str])]
    cwd: Text = Field(alias="CWD")

    def run(self, context: Context) -> None:
        command = self.parameters if isinstance(self.parameters, list) else ["/bin/sh", "-c", script(self.parameters)]
        take = functools.partial(context.log, prefix="[CLI]")
        check_exit(run_program(context, command, self.cwd, take, context.check_stop))


class CliSsh(StepType):
    """Runs a command line on another host."""

    hostname: Host
    port: Port = 22
    username: Text
    certificate: Text
    command: Annotated[Expanded, PlainValidator(_word, json_schema_input_type=str)]

    def run(self, context: Context) -> None:
        from hfr_celery.steps.ssh import SshTarget, run_remotely

        login = SshTarget(self.hostname, self.port, self.username, self.certificate)
        check_exit(run_remotely(context, login, script(self.command)))


def check_exit(code: int | None) -> None:
    if code is None:
        raise SoftError("the connection ended before the command did")
    if code:
        raise SoftError(f"the command ended with exit code {code}" if code > 0 else f"signal {-code} ended the command")
