"""Printing and asking. Other people's text, such as a reservation's name, cannot steer the terminal."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import click

from hfr_celery.errors import InputError

_CONTROL = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
_CONTROL_BUT_LINE_FEED = _CONTROL | {ord("\n"): "\n"}
_WIDEST_ALIGNED = 70
_COLOURS = {
    **dict.fromkeys(("Pass", "available"), "green"),
    **dict.fromkeys(("Fail", "Error", "unreachable"), "red"),
    **dict.fromkeys(("Inconclusive", "Cancel", "canceled", "pre-reserved", "started"), "yellow"),
    **dict.fromkeys(("running", "reserved"), "cyan"),
}


def plain(text: str) -> str:
    return text.translate(_CONTROL_BUT_LINE_FEED)


def coloured(word: str) -> str:
    return click.style(word, fg=_COLOURS[word]) if word in _COLOURS else word


def say(text: str) -> None:
    click.echo(plain(text))


def print_lines(lines: Iterable[str]) -> None:
    """For lines that are already safe, and may have colours."""
    click.echo("\n".join(lines))


def warn(text: str) -> None:
    with suppress(OSError):
        click.echo(plain(text), err=True)


def silence(stream: TextIO) -> None:
    """For a stream that nobody reads any more, so that no later write fails, nor the flush at exit."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def json_bytes(value: Any, *, one_line: bool = False) -> bytes:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(value), indent=0 if one_line else 2)


def print_json(value: Any, *, one_line: bool = False) -> None:
    click.echo(json_bytes(value, one_line=one_line))


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Nothing is cut or wrapped, so that the lines can be searched and copied."""
    cells = [list(heading), *([_cell(value) for value in row] for row in rows)]
    widths = [min(max(map(len, column)), _WIDEST_ALIGNED) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(coloured(cell) + " " * (width - len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    return [click.style(lines[0], bold=True), *lines[1:]]


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text if text.isprintable() else text.translate(_CONTROL)


def confirm(summary: Iterable[str], yes: bool) -> None:
    """Say what is about to be touched, and go on only with consent."""
    click.echo("\n".join(summary), err=True)
    if yes:
        return
    click.echo("Go on? [y/N] ", nl=False, err=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("nothing was changed; answer y, or give --yes")
