"""Variable expansion: `@{Name}`, `@[Params.key]`, `@[Secret.name]` and `@[Publish.key]` or `@[key]`, in one pass."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNDEFINED = "<<UNDEFINED>>"

_VARIABLE = re.compile(r"@\{(?P<name>\w++)\}")
# An unclosed `@[` matches too. Failing there instead would search the same line again for each later `@[`.
_PLACEHOLDER = re.compile(_VARIABLE.pattern + r"|@\[(?P<reference>[^\]\n]*+)(?P<closed>\])?")


@dataclass(frozen=True)
class Scope:
    """What placeholders can refer to."""

    variables: Mapping[str, object]
    params: Mapping[str, object]
    published: Mapping[str, object]
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # by upper-case name

    def group(self, name: str | None) -> Mapping[str, object] | None:
        """The values of a placeholder's group; None if there is no such group."""
        return {None: self.variables, "Params": self.params, "Publish": self.published, "Secret": self.secrets}.get(
            name
        )


class Placeholder(NamedTuple):
    group: str | None  # None for an @{Name} variable
    key: str
    default: str | None
    start: int
    end: int

    def is_known(self, scope: Scope) -> bool:
        """Whether the scope has its key."""
        return self.key in (scope.group(self.group) or ())

    def value(self, scope: Scope) -> str | None:
        """The text to insert; None for an unknown variable, which stays as written."""
        if self.group is None:
            return str(scope.variables[self.key]) if self.key in scope.variables else None
        if (values := scope.group(self.group)) is None:
            return f"<<UNKNOWN GROUP {self.group}>>"
        return str(values.get(self.key, UNDEFINED if self.default is None else self.default))


class Expanded(str):
    """Expanded text that knows which parts were inserted, so that a command or an expression can keep them as data.

    `values[i]` stands between `written[i]` and `written[i + 1]`.
    """

    written: Sequence[str]
    values: Sequence[str]

    def __new__(cls, *written: str, values: Sequence[str] = ()) -> "Expanded":
        self = super().__new__(cls, _interleave(written, values))
        self.written, self.values = written, values
        return self

    def with_values(self, values: Sequence[str]) -> str:
        """The written text around other values."""
        return _interleave(self.written, values)


def placeholders(text: str) -> Iterator[Placeholder]:
    for match in _PLACEHOLDER.finditer(text):
        if match["closed"]:
            name, colon, default = match["reference"].partition(":")
            group, key = name.split(".", 1) if "." in name else ("Publish", name)
            key = key.upper() if group == "Secret" else key  # it names an environment variable
            yield Placeholder(group, key, default if colon else None, *match.span())
        else:  # a variable, or an unclosed `@[` and any variables on the rest of its line
            for variable in _VARIABLE.finditer(text, *match.span()):
                yield Placeholder(None, variable["name"], None, *variable.span())


def expand(value: Any, scope: Scope) -> Any:
    """`value` with every text in it expanded, at any depth. Keys and other types stay as they are."""
    return map_text(value, lambda text: str(expand_text(text, scope)) if "@" in text else text)


def expand_text(text: str, scope: Scope) -> Expanded:
    written, values, position = [], [], 0
    for placeholder in placeholders(text):
        if (value := placeholder.value(scope)) is not None:
            written.append(text[position : placeholder.start])
            values.append(value)
            position = placeholder.end
    return Expanded(*written, text[position:], values=values)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def texts_in(value: Any) -> list[str]:
    """At any depth, and in no particular order."""
    texts, pending = [], [value]
    for item in pending:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list):
            pending += item
    return texts


def placeholders_in(value: Any) -> list[Placeholder]:
    """At any depth, and in no particular order."""
    return [placeholder for text in set(texts_in(value)) if "@" in text for placeholder in placeholders(text)]


def params_used(found: Iterable[Placeholder], params: Iterable[str]) -> list[str]:
    """Those of the `params` whose values these placeholders insert."""
    named = {(placeholder.group, placeholder.key) for placeholder in found}
    return [key for key in params if ("Params", key) in named or (None, "JSONParameters") in named]


def descriptor_variables(
    application: str | None, reservation_time: float | None, params: Mapping[str, object]
) -> dict[str, object]:
    minutes = reservation_time or 0
    return {
        "Application": application,
        "JSONParameters": json.dumps(dict(params)),
        "ReservationTime": _tidy(minutes),
        "ReservationTimeSeconds": _tidy(minutes * 60),
    }


def _tidy(number: float) -> float:
    rounded = round(number, 9)  # 4.1 minutes are 246 seconds, not 245.99999999999997
    return int(rounded) if rounded == int(rounded) else rounded


def _interleave(written: Sequence[str], values: Sequence[str]) -> str:
    return "".join([text + value for text, value in zip(written, [*values, ""], strict=True)])
