"""Words the warning about a key that a step asks for and that is not there."""

import difflib
import re
from collections.abc import Iterable

_SIMILARITY = 0.6


def missing_key_warning(key: str, known: Iterable[str], what: str, *, is_expected: bool) -> str | None:
    """`what` the key should be, such as "published value".

    A key whose absence `is_expected`, as one with a default is, gets a warning only if another spelling of it exists.
    """
    by_letters = {_letters(name): name for name in known}
    if _letters(key) in by_letters:
        near = [_letters(key)]
    elif is_expected:
        return None
    else:
        near = difflib.get_close_matches(_letters(key)[:100], by_letters, n=1, cutoff=_SIMILARITY)
    return f"there is no {what} '{key}'" + (f"; the nearest one is '{by_letters[near[0]]}'" if near else "")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
