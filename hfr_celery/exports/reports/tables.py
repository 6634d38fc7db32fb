"""The parts that a report is made of, which Markdown and HTML both show."""

from collections.abc import Sequence
from typing import NamedTuple


class Link(NamedTuple):
    text: str
    url: str | None  # None: only the text is shown


Cell = str | int | list[Link]


class Section(NamedTuple):
    title: str
    note: str
    heading: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def link(text: str, url: str | None) -> Link:
    """Addresses come from GitHub and from users' files, and any other scheme could run a script."""
    return Link(text, url if url and url.lower().startswith(("https://", "http://")) else None)
