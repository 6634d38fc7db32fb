"""Python regular expressions, anchored at the start, that cannot take for ever."""

from collections.abc import Sequence

from hfr_celery.steps.errors import AbortError

MAX_SECONDS = 2.0  # for one text


class Pattern:
    def __init__(self, source: str) -> None:
        import regex  # unlike `re`, it has a time limit, and lets the worker's other threads run meanwhile

        try:
            self._compiled = regex.compile(source)
        except regex.error as error:
            raise AbortError(f"'Pattern' is not a valid regular expression: {error}") from None
        self.groups = self._compiled.groups

    def match(self, text: str) -> Sequence[str | None] | None:
        """The groups by number, if `text` matches. Group 0 is all of `text`."""
        try:
            found = self._compiled.match(text, timeout=MAX_SECONDS)
        except TimeoutError:
            raise AbortError(f"'Pattern' took more than {MAX_SECONDS:g} s on one line; make it simpler") from None
        return None if found is None else (text, *found.groups())
