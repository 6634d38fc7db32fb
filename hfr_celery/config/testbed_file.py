"""One topology file, in the short form or in CSIT's."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, RootModel, SecretStr, model_validator

from hfr_celery.config.document import Document, read_document
from hfr_celery.config.logins import Login
from hfr_celery.config.validation import FileModel, Name, OneOrMore, validate
from hfr_celery.core.model.lab import SSH_PORT, USUAL_LOCK, Testbed
from hfr_celery.core.templating.secret_names import is_secret_name
from hfr_celery.errors import InputError

_CSIT_KEYS_READ = {"metadata", "node", "nodes", "TG", "host", "port", "username", "password", "priv_key"}
_CSIT_NAME = re.compile(r"[^_]*_([0-9]+[a-z]*n[a-z]*)_([^_]+)(_.*)?")  # 2n, 3na and 2vn count the testbed's hosts
_HFRS_VARIABLES = re.compile(
    r"Testbed(Host|Lock)?|Node|Iter[01]|ExecutionId|TempFolder|Tap(Folder|Results)|Application|JSONParameters"
    r"|ReservationTime(Seconds)?|(Deployed)?SliceId|Run(Id|Url)|LogUrl|Branch|SecretInput[0-9]+"
)
_EXAMPLE = """is no topology file. Write one like this, in which only `node` is needed:
    node: board
    host: controller.example.org
    username: tester
    lock: /tmp/board1.lock
    variables: {serial_port: /dev/ttyUSB0}
  CSIT's form, with the login under nodes.TG, works too"""


def _lock_path(text: str) -> str:
    path = PurePosixPath(text)
    if path.root != "/" or ".." in path.parts or len(path.parts) < 3 or not text.isprintable():
        raise ValueError("should be the full path of a directory that exists only while reserved, as /tmp/board1.lock")
    return str(path)


def _variable_names(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"\w+", name):
            raise ValueError(f"the name '{name}' should have only letters, digits and _")
        if _HFRS_VARIABLES.fullmatch(name):
            raise ValueError(f"HFR sets '{name}' itself; choose another name")
    return variables


class _LoginKeys(FileModel):
    port: int | None = Field(None, ge=1, le=65535)
    """22, unless ~/.ssh/config has another."""
    password: SecretStr | None = None
    priv_key: SecretStr | None = None
    """A private key's text. With neither this nor a password, the user's SSH agent and keys are used."""

    def login_to(self, host: str, username: str | None) -> Login:
        password, key = (secret.get_secret_value() if secret else None for secret in (self.password, self.priv_key))
        return Login(host, self.port, username, password, key)


class ShortTopology(_LoginKeys):
    """One testbed."""

    node: Annotated[list[Name], Field(min_length=1), OneOrMore]
    """The kind of testbed, or several kinds."""
    host: Name | None = None
    """Where it is reserved. Without one, it is locked in Redis alone."""
    username: Name | None = None
    lock: Annotated[Name, AfterValidator(_lock_path)] = USUAL_LOCK
    """The directory on the host whose making reserves it."""
    variables: Annotated[dict[str, str], AfterValidator(_variable_names)] = Field(default_factory=dict)
    """For inputs and steps, as @{name}."""

    @model_validator(mode="after")
    def _has_host_if_needed(self) -> "ShortTopology":
        if not self.host and (needing := sorted(self.model_fields_set - {"node", "host", "variables"})):
            raise ValueError(f"'host' is missing, and '{needing[0]}' means nothing without it")
        if self.host and re.search(r"@|^[^:]*:[0-9]+$", self.host):
            raise ValueError("'host' takes only a name or an address; give 'username' and 'port' on lines of their own")
        if listed := next((node for node in self.node if "," in node), None):
            raise ValueError(f"write several nodes as [{listed}]")
        return self


class _CsitPart(FileModel):
    model_config = ConfigDict(extra="ignore")


class TrafficGenerator(_LoginKeys, _CsitPart):
    """The host on which the testbed is reserved."""

    model_config = ConfigDict(extra="ignore")
    host: Name
    username: Name


class Nodes(_CsitPart):
    traffic_generator: TrafficGenerator = Field(alias="TG")


class Metadata(_CsitPart):
    node: Name | None = None
    """The kind of testbed, if the file's name does not tell it."""


class CsitTopology(_CsitPart):
    """One testbed, in CSIT's form."""

    metadata: Metadata | None = None
    nodes: Nodes


class Topology(RootModel[ShortTopology | CsitTopology]):
    """One testbed."""

    model_config = ConfigDict(defer_build=True)


@dataclass(frozen=True)
class TestbedFile:
    """A testbed, with the parts of its file that are kept out of Redis."""

    testbed: Testbed
    login: Login | None  # None if it has no host
    secret_variables: dict[str, str] = field(default_factory=dict, repr=False)


def read_testbed_file(path: Path) -> list[TestbedFile]:
    """One for each of the file's nodes."""
    document = read_document(path)
    data = document.data if isinstance(document.data, dict) else {}
    if isinstance(data.get("nodes"), dict):
        return [_in_csit_form(path.stem, document)]
    if data.keys() & ShortTopology.model_fields.keys():
        return _in_short_form(path.stem, document)
    raise InputError(document.fault((), _EXAMPLE))


def _in_short_form(name: str, document: Document) -> list[TestbedFile]:
    topology = validate(ShortTopology, document)
    if not topology.host and "host" in document.data:
        raise InputError(
            document.fault(("host",), "'host' is empty; name it, or take the line out for a testbed with none")
        )
    if "password" in document.data and not topology.password:
        cause = "'password' is empty; a value that starts with # needs quotes. To log in without one, take the line out"
        raise InputError(document.fault(("password",), cause))
    host = topology.host or ""
    port, login = (topology.port or SSH_PORT, topology.login_to(host, topology.username)) if host else (0, None)
    secret = {key: value for key, value in topology.variables.items() if is_secret_name(key)}
    plain = {key: value for key, value in topology.variables.items() if key not in secret}
    return [
        TestbedFile(Testbed(name, node, host, port, lock=topology.lock, variables=plain), login, secret)
        for node in dict.fromkeys(topology.node)
    ]


def _in_csit_form(name: str, document: Document) -> TestbedFile:
    # CSIT's own files repeat keys that HFR does not read.
    faults = [fault for fault in document.faults if fault.key in _CSIT_KEYS_READ]
    faults += [
        document.fault([key], f"'{key}' belongs to the short form, which has `host` at the top and no `nodes`")
        for key in ("lock", "variables")
        if key in document.data
    ]
    topology = validate(CsitTopology, replace(document, faults=tuple(faults)))
    named = _CSIT_NAME.fullmatch(name.lower())
    if not (node := (topology.metadata and topology.metadata.node) or (named and f"{named[1]}-{named[2]}")):
        advice = "add a line such as `metadata: {node: gpu}`, or name the file like lf_2n_icx_testbed1"
        raise InputError(document.fault((), f"has no node: {advice}"))
    host = topology.nodes.traffic_generator
    return TestbedFile(Testbed(name, node, host.host, host.port or SSH_PORT), host.login_to(host.host, host.username))
