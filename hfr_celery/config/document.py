"""YAML files, read with the line of every value and with scalars left as they were typed."""

import re
from collections.abc import Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from hfr_celery.errors import MAX_FAULTS, TOO_MANY_FAULTS, Fault, InputError

MAX_BYTES = 10 * 2**20
MAX_DEPTH = 50
MAX_ITEMS = 100_000  # in one list or mapping
MAX_EXPANDED = 5 * MAX_BYTES
_NODE_WEIGHT = 10  # what a value counts toward MAX_EXPANDED, on top of its text
_STANDARD_TAGS = "tag:yaml.org,2002:"
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})

_CULPRITS = {
    re.compile(rb"\t"): "has a tab, and YAML indents with spaces",
    re.compile("\N{NO-BREAK SPACE}".encode()): "has a no-break space, as text from a web page does; type a plain one",
    re.compile(rb"^```"): "is a Markdown fence; remove it",
    re.compile(rb"""^[^"']*@[{[]"""): "holds @{...} or @[...], which needs quotes",
}

Location = Sequence[str | int]


class Unquoted(str):
    """A scalar written without quotes, which YAML would take for a number or a boolean if it spells one."""

    __slots__ = ()


class _Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class _List(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


@dataclass(frozen=True)
class Document:
    """Dicts, lists, text and None, and where they came from."""

    source: str
    data: Any
    faults: tuple[Fault, ...] = ()  # those that did not stop the reading, such as repeated keys

    def fault(self, location: Location, cause: str) -> Fault:
        """A fault at `location`, or at as much of it as the file has."""
        value, line = self.data, 1 if hasattr(self.data, "lines") else None
        for part in location:
            with suppress(AttributeError, LookupError, TypeError):
                value, line = value[part], value.lines[part]
        return Fault(self.source, line, cause)


def read_bytes(path: Path) -> bytes:
    """The content of an input file that is within the size limit."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(Fault(str(path), None, f"cannot be read: {error.strerror}")) from None
    if len(content) > MAX_BYTES:
        raise InputError(Fault(str(path), None, f"is larger than the limit of {MAX_BYTES >> 20} MB"))
    return content


def read_document(path: Path) -> Document:
    return parse_document(read_bytes(path), str(path))


def parse_document(content: bytes, source: str) -> Document:
    builder = _Builder(iter(yaml.CSafeLoader(content).get_event, None), source)
    try:
        return Document(source, builder.only_document(), tuple(builder.faults))
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(Fault(source, line, f"not UTF-8 text ({error.reason}); save the file as UTF-8")) from None
    except yaml.MarkedYAMLError as error:
        raise InputError(*builder.faults, _syntax_fault(error, content, source)) from None


def typed(value: Any, *, lossless: bool = False) -> Any:
    """`value` with YAML's own types for unquoted numbers and booleans.

    With `lossless`, text that would not read the same afterwards (`26.10`, `0123`, `no`) stays text.
    """
    if isinstance(value, dict):
        return {str(key): typed(item, lossless=lossless) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item, lossless=lossless) for item in value]
    if not isinstance(value, Unquoted):
        return value
    text = str(value)
    loader: Any = yaml.CSafeLoader("")
    tag = loader.resolve(yaml.ScalarNode, text, (True, False))
    if not tag.endswith((":int", ":float", ":bool")):
        return text
    try:
        converted = loader.construct_object(yaml.ScalarNode(tag, text))
    except ValueError:  # more digits than Python converts
        return text
    return text if lossless and str(converted).lower() != text.lower() else converted


def _syntax_fault(error: Any, content: bytes, source: str) -> Fault:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    cause = f"not valid YAML: {error.problem}"
    if (context := error.context_mark) and context.line + 1 != line:
        cause += f" ({error.context} from line {context.line + 1})"
    # The parser often stumbles only on the line after the culprit.
    nearby = reversed(list(enumerate(content.splitlines()[:line], 1))[-2:])
    hints = (
        f"; line {number} {hint}" for number, text in nearby for mark, hint in _CULPRITS.items() if mark.search(text)
    )
    return Fault(source, line, cause + next(hints, ""))


class _Builder:
    """Builds values from the parser's events. PyYAML's own composer checks no limits and forgets lines."""

    def __init__(self, events: Iterator[Any], source: str) -> None:
        self.events, self.source = events, source
        self.faults: list[Fault] = []
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, expanded size, height
        self.size = 0
        self.deepest = 0

    def only_document(self) -> Any:
        data = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self.value(next(self.events), 1)
                if value is not None and data is not None:
                    raise self.refusal(event, "a second YAML document starts here; a file holds one")
                data = data if value is None else value
        return data

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.aliased(event, depth)
        if event.tag and not event.tag.startswith(_STANDARD_TAGS):
            raise self.refusal(event, "YAML takes this for a tag; a value that starts with ! needs quotes")
        size_before = self.size
        value: Any
        if kind is yaml.ScalarEvent:
            text, height = event.value, 0
            self.size += len(text) + _NODE_WEIGHT
            value = text if not event.implicit[0] else None if text in _NULLS else Unquoted(text)
        else:
            self.size += _NODE_WEIGHT
            outer_deepest, self.deepest = self.deepest, 0
            self.descend(event, depth)
            value = self.mapping(depth) if kind is yaml.MappingStartEvent else self.sequence(depth)
            height, self.deepest = self.deepest - depth + 1, max(outer_deepest, self.deepest)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.size - size_before, height)
        return value

    def aliased(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self.refusal(event, "this alias has no anchor above it; a value that starts with * needs quotes")
        value, size, height = self.anchors[event.anchor]
        self.size += size
        if self.size > MAX_EXPANDED:
            raise self.refusal(event, f"aliases expand to more than the limit of {MAX_EXPANDED >> 20} MB")
        self.descend(event, depth + height - 1)
        return value

    def descend(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.refusal(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        self.deepest = max(self.deepest, depth)

    def check_room(self, event: Any, items: Sized) -> None:
        if len(items) >= MAX_ITEMS:
            raise self.refusal(event, f"a list or mapping has more than the limit of {MAX_ITEMS:,} items")
        if len(self.faults) >= MAX_FAULTS:
            raise self.refusal(event, TOO_MANY_FAULTS)

    def sequence(self, depth: int) -> _List:
        items = _List()
        items.lines = []
        while type(event := next(self.events)) is not yaml.SequenceEndEvent:
            self.check_room(event, items)
            items.append(self.value(event, depth + 1))
            items.lines.append(event.start_mark.line + 1)
        return items

    def mapping(self, depth: int) -> _Mapping:
        entries = _Mapping()
        entries.lines = {}
        merged: list[Any] = []
        while type(event := next(self.events)) is not yaml.MappingEndEvent:
            self.check_room(event, entries)
            line = event.start_mark.line + 1
            if type(event) is not yaml.ScalarEvent:
                raise self.refusal(event, "a key must be plain text; put a value that starts with { in quotes")
            key = event.value
            value = self.value(next(self.events), depth + 1)
            self.size += len(key)
            if key == "<<" and event.implicit[0]:
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(base, _Mapping) for base in merged):
                    raise self.refusal(event, "<< merges only mappings")
            elif key in entries:
                self.faults.append(Fault(self.source, line, f"'{key}' is repeated from line {entries.lines[key]}", key))
            else:
                entries[key], entries.lines[key] = value, line
        for base in merged:
            for key in (key for key in base if key not in entries):
                entries[key], entries.lines[key] = base[key], base.lines[key]
        return entries

    def refusal(self, event: Any, cause: str) -> InputError:
        return InputError(*self.faults, Fault(self.source, event.start_mark.line + 1, cause))
