"""Feeds XML to a reader piece by piece.

It uses expat itself: ElementTree and the libraries on top of it keep each text whole, and one log message can be
larger than the memory.
"""

from collections.abc import Callable, Iterable, Mapping
from xml.parsers import expat

from hfr_celery.core.findings.sheets import Case
from hfr_celery.result_files.limits import MB, RAW_TEXT, Allowance, OtherKindError, UnreadableError

_MAX_DEPTH = 2000
_MAX_TAG = 16 * MB
_MAX_NAMES = 10_000  # of elements and attributes, which expat never forgets


class XmlReader:
    """Gets every element from the root on. While `start` and `end` run, `path` holds the element's ancestors."""

    def __init__(self, parser: expat.XMLParserType, allowance: Allowance) -> None:
        self.cases: list[Case] = []
        self.path: list[str] = []
        self.allowance, self._parser, self._text = allowance, parser, ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def begin_text(self) -> None:
        self._text, self._parser.CharacterDataHandler = "", self._add_text

    def end_text(self) -> str:
        self._parser.CharacterDataHandler = None
        return self._text

    def on_start(self, tag: str, attributes: dict[str, str]) -> None:
        self.start(tag, attributes)
        self.path.append(tag)
        if len(self.path) > _MAX_DEPTH:
            raise UnreadableError(f"it is nested deeper than the limit of {_MAX_DEPTH:,} levels")

    def on_end(self, tag: str) -> None:
        self.path.pop()
        self.end(tag)

    def _add_text(self, text: str) -> None:
        if len(self._text) < RAW_TEXT:
            self._text = (self._text + text).lstrip()


def read_xml(
    chunks: Iterable[bytes],
    readers: Mapping[str, Callable[[expat.XMLParserType, Allowance], XmlReader]],
    allowance: Allowance,
) -> XmlReader:
    """The root element's name chooses among `readers`."""
    names: dict[str, str] = {}
    parser, chosen, fed = expat.ParserCreate(intern=names), [], 0

    def choose(root: str, attributes: dict[str, str]) -> None:
        if root not in readers:
            raise OtherKindError(f"it is neither JUnit's nor Robot Framework's XML, but starts with <{root[:40]}>")
        chosen.append(reader := readers[root](parser, allowance))
        parser.StartElementHandler, parser.EndElementHandler = reader.on_start, reader.on_end
        reader.on_start(root, attributes)

    parser.StartElementHandler, parser.StartDoctypeDeclHandler, parser.buffer_text = choose, _check_doctype, True
    try:
        for chunk in chunks:
            parser.Parse(chunk, False)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > _MAX_TAG:
                raise UnreadableError(f"one of its tags is longer than the limit of {_MAX_TAG // MB} MB")
            if len(names) > _MAX_NAMES:
                raise UnreadableError(f"it has more than the limit of {_MAX_NAMES:,} kinds of element")
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: an encoding that expat lacks
        raise UnreadableError(f"it is not well-formed XML ({error})") from None
    return chosen[0]


def _check_doctype(name: str, system_id: str | None, public_id: str | None, has_declarations: bool) -> None:
    if has_declarations:
        raise UnreadableError("it has a DOCTYPE that may declare entities, and those are refused")
