"""Turns a stream of bytes into whole lines, in bounded memory."""

import codecs
from collections.abc import Callable

CHUNK = 2**16
MAX_LINE = 2**20  # characters; a longer line is cut into several


class LineBuffer:
    """Hands `take` one or more whole lines at a time: a call for each would be too slow for a flood of them."""

    def __init__(self, take: Callable[[str], None]) -> None:
        self._take = take
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._unfinished = ""

    def feed(self, data: bytes) -> None:
        lines, newline, self._unfinished = (self._unfinished + self._decoder.decode(data)).rpartition("\n")
        if newline:
            self._take(lines + newline)
        if len(self._unfinished) >= MAX_LINE:
            self._flush()

    def close(self) -> None:
        self._unfinished += self._decoder.decode(b"", final=True)
        self._flush()

    def _flush(self) -> None:
        text, self._unfinished = self._unfinished, ""
        if text:
            self._take(text)
