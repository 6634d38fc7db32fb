"""Finds the secrets among values, and keeps them out of text."""

import base64
import functools
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from hfr_celery.core.templating.secret_names import is_secret, is_secret_name, secret_spans

MASK = "***"

_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)
_SHORT = 4  # anything shorter is masked only as a whole word, or it would blot out ordinary text
_ENCODINGS: list[Callable[[str], str]] = [
    lambda text: text,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: repr(text)[1:-1],
    lambda text: repr(f'"{text}')[2:-1],  # within a text that has both kinds of quotes
    lambda text: repr(text.encode())[2:-1],
    lambda text: quote(text, safe=""),
    lambda text: quote(text, safe="!#$%&'()*+,/:;=?@[]"),  # within a whole address
    lambda text: quote(text, safe="!$%&'()*+,/:;=?@"),  # within an address's path or query
    quote_plus,
    html.escape,
    lambda text: html.escape(text, quote=False),
    lambda text: html.escape(text, quote=False).replace('"', "&quot;"),  # within an XML attribute
]


def secret_values(value: object) -> set[str]:
    """All text under secret names, and the passwords within other text, at any depth."""
    return set(_secrets(value, under=""))


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without `secrets`, and without those that its own wording shows to be secrets."""
    pattern = _pattern(frozenset(secrets))
    return replace_secret_spans(pattern.sub(MASK, text) if pattern else text, lambda _: MASK)


def replace_secret_spans(text: str, replacement: Callable[[str], str]) -> str:
    parts, position = [], 0
    for start, end in secret_spans(text):
        parts += [text[position:start], replacement(text[start:end])]
        position = end
    return "".join([*parts, text[position:]])


def secrets_within(value: object, secrets: Iterable[str]) -> list[str]:
    """Those of `secrets` that `value` gives away in some spelling."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return sorted(secret for secret in secrets if any(spelling in text for spelling in spellings(secret)))


def _secrets(value: object, under: str) -> Iterator[str]:
    """`under` is the nearest secret name around `value`, if there is one."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(item, str(key) if is_secret_name(str(key)) else under)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item, under)
    elif under and is_secret(under, str(value)):
        yield str(value)
    for start, end in secret_spans(value) if isinstance(value, str) else ():
        yield str(value)[start:end]


@functools.lru_cache(maxsize=16)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str] | None:
    texts = {spelling for secret in secrets for spelling in spellings(secret)}
    choices = [
        re.escape(text) if len(text) >= _SHORT else rf"(?<!\w){re.escape(text)}(?!\w)"
        for text in sorted(texts, key=len, reverse=True)  # one secret may be the start of another
    ]
    return re.compile("|".join(choices)) if choices else None


@functools.lru_cache(maxsize=512)
def spellings(secret: str) -> frozenset[str]:
    """The forms in which a secret turns up: line by line, without its HTTP scheme, and encoded once or twice."""
    secret = secret.encode(errors="replace").decode()
    forms = {secret, _SCHEME.sub("", secret), unquote(secret)}
    for _ in range(2):  # as when @{JSONParameters} goes into an address
        forms = {encode(form) for form in forms for encode in _ENCODINGS}
    forms |= {*secret.splitlines(), *([base64.b64encode(secret.encode()).decode()] if len(secret) >= _SHORT else [])}
    return frozenset(form.strip() for form in forms) - {""}
