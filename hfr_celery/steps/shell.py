"""Shell commands in which expanded values are data.

A value never appears in the command itself. It is assigned to a shell variable, and the shell does not parse what a
variable holds. All that depends on the quoting around a placeholder is how that variable is referred to.
"""

import re
import shlex
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from hfr_celery.core.templating.expansion import Expanded
from hfr_celery.steps.errors import AbortError

# A script goes to the shell on its standard input, since every user of a host can read a process's arguments.
READ_SCRIPT = 'eval "$(cat)"'

_SLOT = "\0"  # marks a value's place; no command can hold one


class _Within(Enum):
    CODE = auto()
    DOUBLE_QUOTES = auto()
    SINGLE_QUOTES = auto()
    DOLLAR_QUOTES = auto()
    ARITHMETIC = auto()
    HERE_DOCUMENT = auto()


class _Frame(NamedTuple):
    within: _Within
    closer: str = ""


_REFERENCE = {
    _Within.CODE: '${NAME+"$NAME"}',  # one word, with or without quotes around it
    _Within.DOUBLE_QUOTES: '${NAME+"$NAME"}',
    _Within.SINGLE_QUOTES: "'\"$NAME\"'",
    _Within.DOLLAR_QUOTES: "'\"$NAME\"$'",
    _Within.ARITHMETIC: "${NAME}",
    _Within.HERE_DOCUMENT: "${NAME}",
}

_SUM = _Frame(_Within.ARITHMETIC, ")")
_SUBSTITUTIONS = {"$((": [_SUM, _SUM], "$(": [_Frame(_Within.CODE, ")")], "`": [_Frame(_Within.CODE, "`")]}
_OPENS: dict[_Within, dict[str, list[_Frame]]] = {
    _Within.CODE: {
        **_SUBSTITUTIONS,
        "((": [_SUM, _SUM],
        "(": [_Frame(_Within.CODE, ")")],
        '"': [_Frame(_Within.DOUBLE_QUOTES, '"')],
        "'": [_Frame(_Within.SINGLE_QUOTES, "'")],
        "$'": [_Frame(_Within.DOLLAR_QUOTES, "'")],
    },
    _Within.DOUBLE_QUOTES: _SUBSTITUTIONS,
    _Within.SINGLE_QUOTES: {},
    _Within.DOLLAR_QUOTES: {},
    _Within.ARITHMETIC: {**_SUBSTITUTIONS, "(": [_SUM]},
    _Within.HERE_DOCUMENT: _SUBSTITUTIONS,
}

_EXPANDING = r"\\. | \$\$ | \$\0 | \$\(\(? | ."
_COMMENT = r"(?<![^\s;&|(]) \#[^\n]*"
_HERE_OPERATOR = r"""<<(?P<tabs>-?) [ \t]* (?P<word> (?: '[^'\0]*' | "[^"\0]*" | \\[^\0] | [^\s;&|<>()'"\\\0] )+ )"""
_TOKEN = {
    within: re.compile(pattern, re.VERBOSE | re.DOTALL)
    for within, pattern in {
        **dict.fromkeys(_Within, _EXPANDING),
        _Within.CODE: rf"{_COMMENT} | <<< | {_HERE_OPERATOR} | \$' | \(\( | {_EXPANDING}",
        _Within.SINGLE_QUOTES: ".",
        _Within.DOLLAR_QUOTES: r"\\. | .",
    }.items()
}

# bash takes these places for arithmetic too, where it would run a value such as `a[$(command)]`.
_COMPARISON = r"-(?:eq|ne|lt|le|gt|ge)"
_NUMBER_BEFORE = re.compile(rf"(\s{_COMPARISON}\s+[\"']?|\$\{{\w+(\[|:(\w*:)?))\Z")
_NUMBER_AFTER = re.compile(rf"[\"']?\s+{_COMPARISON}\s")
_WHOLE_NUMBER = re.compile(r"\s*[+-]?[0-9]+\s*")


def script(command: Expanded) -> str:
    """`command` for a POSIX shell."""
    if _SLOT in command:
        raise AbortError("a command cannot hold a NUL character")
    if not command.values:
        return str(command)
    assignments = " ".join(f"{_name(index)}={shlex.quote(value)}" for index, value in enumerate(command.values))
    text = command.with_values([_SLOT] * len(command.values))
    return f"{assignments}; {_Rewriter(text, _Within.CODE, command.values).rewritten()}"


def _name(index: int) -> str:
    return f"hfr_value_{index}"


class _Rewriter:
    """Follows the quoting through `text`, and puts a reference in each slot. The first is for `values[first]`."""

    def __init__(self, text: str, within: _Within, values: Sequence[str], first: int = 0) -> None:
        self._text, self._values, self._index = text, values, first
        self._frames = [_Frame(within)]
        self._position = 0
        self._here_operators: list[re.Match[str]] = []  # those whose documents start on the next line

    def rewritten(self) -> str:
        parts = []
        while token := _TOKEN[self._frames[-1].within].match(self._text, self._position):
            self._position = token.end()
            parts.append(self._replacement(token))
        return "".join(parts)

    def _replacement(self, token: re.Match[str]) -> str:
        text, (within, closer) = token[0], self._frames[-1]
        if within is _Within.CODE:
            if text.startswith("#"):
                self._index += text.count(_SLOT)
                return text.replace(_SLOT, "")
            if token["word"]:
                self._here_operators.append(token)
                return f"<<{token['tabs']}{_delimiter(token)}"
            if text == "\n":
                operators, self._here_operators = self._here_operators, []
                return text + "".join(map(self._here_document, operators))
        if text.endswith(_SLOT):
            # A `$` or `\` just before the slot must not take the start of the reference for its own.
            before = "" if text == _SLOT or (text[0] == "\\" and within is _Within.CODE) else "\\" + text[0]
            return before + self._reference(within)
        if text == closer:
            self._frames.pop()
        else:
            self._frames += _OPENS[within].get(text, [])
        return text

    def _reference(self, within: _Within) -> str:
        index, self._index = self._index, self._index + 1
        if self._takes_a_number(within) and not _WHOLE_NUMBER.fullmatch(self._values[index]):
            raise AbortError(f"the shell would calculate with '{self._values[index]}', which is not a whole number")
        return _REFERENCE[within].replace("NAME", _name(index))

    def _takes_a_number(self, within: _Within) -> bool:
        if within is _Within.ARITHMETIC:
            return True
        line = self._text[max(self._position - 200, 0) : self._position - 1].rpartition("\n")[2]
        before = _NUMBER_BEFORE.search(line)
        if before and before[0].startswith("$"):
            return within is not _Within.SINGLE_QUOTES
        return line.rfind("[[") > line.rfind("]]") and bool(before or _NUMBER_AFTER.match(self._text, self._position))

    def _here_document(self, operator: re.Match[str]) -> str:
        word = "".join(shlex.split(operator["word"]))
        indent = r"\t*" if operator["tabs"] else ""
        end = re.compile(rf"^{indent}{re.escape(word)}$|\Z", re.MULTILINE).search(self._text, self._position)
        assert end
        body, self._position = self._text[self._position : end.start()], end.end() + 1
        if word != operator["word"]:  # a quoted document expands no variables, so it becomes an escaped, unquoted one
            body = re.sub(r"[\\$`]", r"\\\g<0>", body)
        rewriter = _Rewriter(body, _Within.HERE_DOCUMENT, self._values, self._index)
        self._index += body.count(_SLOT)
        return rewriter.rewritten() + (f"{_delimiter(operator)}\n" if end[0] else "")


def _delimiter(operator: re.Match[str]) -> str:
    return f"HFR_END_OF_DOCUMENT_{operator.start()}"
