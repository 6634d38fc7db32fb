"""Tells which values are secrets by their names, and keeps them out of text."""

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping

from hfr_celery.core.templating.expansion import UNDEFINED

MASK = "***"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = re.compile(
    r"\b(pass(words?|wd|phrase)|secrets?|token|authorization|cookies?|credentials?|(api|access|priv|private) ?key)\b"
)
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)
_SHORT = 4  # anything shorter is masked only as a whole word, or it would blot out ordinary text


@functools.lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_WORDS.search(" ".join(_WORD.findall(name)).lower()))


def secret_values(value: object) -> set[str]:
    """All text under secret-looking keys, at any depth."""
    return set(_texts(value, secret=False)) - {"", UNDEFINED}


def mask(text: str, secrets: Iterable[str]) -> str:
    pattern = _pattern(frozenset(secrets))
    return pattern.sub(MASK, text) if pattern else text


def _texts(value: object, secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _texts(item, secret or is_secret_name(str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, secret)
    elif secret and value is not None and not isinstance(value, bool):
        yield str(value)


@functools.lru_cache(maxsize=16)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str] | None:
    spellings = {spelling.strip() for secret in secrets for spelling in _spellings(secret)} - {""}
    choices = [
        re.escape(text) if len(text) >= _SHORT else rf"(?<!\w){re.escape(text)}(?!\w)"
        for text in sorted(spellings, key=len, reverse=True)  # one secret may be the start of another
    ]
    return re.compile("|".join(choices)) if choices else None


def _spellings(secret: str) -> list[str]:
    """The forms in which a secret turns up: line by line, without its HTTP scheme, and escaped."""
    return [*secret.splitlines(), _SCHEME.sub("", secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]]
