"""How much one attempt's result files may hold."""

from collections.abc import Callable

from hfr_celery.core.findings.sheets import Case, Outcome

MB = 2**20
MAX_DOWNLOAD = 1024 * MB
MAX_UNPACKED = 2048 * MB
MAX_FILES = 20_000
MAX_TESTS = 500_000
MAX_KEPT_TEXT = 64 * MB  # characters of all names and messages
MAX_TEXT = 1000  # characters of one name or message; the rest is cut off
RAW_TEXT = 8 * MAX_TEXT  # how much of one is read, so that cutting it does not split a secret before it is masked


class UnreadableError(Exception):
    """One file is damaged."""


class OtherKindError(UnreadableError):
    """One file is sound, as far as it was read, but no test tool's."""


class TooLargeError(Exception):
    """The files together pass a limit, so none of them is used."""


class Allowance:
    """What is left of the limits. Every byte that is read, and every test that is kept, goes through it."""

    def __init__(self, mask: Callable[[str], str] = str) -> None:
        self._mask = mask
        self._bytes = self._files = self._tests = self._text = 0
        self._messages: dict[str, str] = {}

    def take_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > MAX_UNPACKED:
            raise TooLargeError(f"unpacked, they pass the limit of {MAX_UNPACKED // MB:,} MB")

    def take_files(self, count: int) -> None:
        self._files += count
        if self._files > MAX_FILES:
            raise TooLargeError(f"they pass the limit of {MAX_FILES:,} files")

    def case(self, name: str, outcome: Outcome, message: str = "") -> Case:
        name = " ".join(self._cut(name).splitlines()) or "(no name)"
        message = "" if outcome is Outcome.PASSED else self._cut(message)
        self._tests += 1
        self._text += len(name) + len(message)
        if self._tests > MAX_TESTS:
            raise TooLargeError(f"they pass the limit of {MAX_TESTS:,} tests")
        if self._text > MAX_KEPT_TEXT:
            raise TooLargeError(f"their names and messages pass the limit of {MAX_KEPT_TEXT // MB} MB")
        return Case(name, outcome, self._messages.setdefault(message, message))

    def _cut(self, text: str) -> str:
        text = self._mask(text[:RAW_TEXT].strip())
        return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 1]}…"
