"""Tells a secret by its name, or by its place within a text."""

import functools
import re
from collections.abc import Iterator

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# The patterns for names see them as lower-case words with spaces between them: `X-API-Key` as `x api key`.
_KINDS_OF_KEY = (
    "access|account|api|app|auth|client|deploy|encryption|gpg|licen[cs]e|master|pgp|priv|private|secret|session|"
    "shared|signing|ssh|ssl|tls"
)
_KINDS_OF_LOGIN = "admin|bmc|db|ftp|ipmi|key|login|mysql|pg|proxy|redis|root|smtp|ssh|store|sudo|user|vnc|wifi"
_PLAINLY_SECRET = (
    r"\w*(pass ?words?|passwd|pass ?phrase|passcode|secrets?|token|credentials?)|authorization|cookies?"
    rf"|\w*({_KINDS_OF_KEY}) ?key|({_KINDS_OF_LOGIN}) ?(pass|pwd?)"
)
_ANYWHERE_IN_NAME = re.compile(rf"\b({_PLAINLY_SECRET})\b")
_AT_END_OF_NAME = re.compile(rf"\b({_PLAINLY_SECRET})$")
# These are secrets only as a name's last word: `db_pass` is one, and `pass_rate` is not.
_SHORT_FORMS = re.compile(
    r"\b(pass|pwd?|(gh|github|gitlab)?pat|psk|jwt|creds|webhook( url)?|(basic|http|proxy) ?auth)$"
)
_OTHER_PASS = re.compile(
    r"\b(on|by|to|must|should|all|is|no|per|expect|expected|min|max|last|next|first|second|third|single|one|two|multi"
    r"|low|high|band) pass$"
)

# A value is not part of a shell command, pattern or placeholder that only tells where the secret comes from.
_VALUE_START = r"(?![$`(\[{\\%=<]|\.[*+]|@[\[{]|\*\*\*)"
_IN_ADDRESS = re.compile(
    rf"://(?:[^\s/:@]*+:{_VALUE_START}(?P<password>[^\s/\"']{{1,500}})|(?P<token>[\w-]{{20,500}}+))@"
)
# `name=value`, `"name": "value"`, or an Authorization header.
_NAME = re.compile(r"""(?<![\w-])([\w-]{1,64}+)(?:=|["']: ?(?=["'])|(?<=uthorization): (?:Basic|Bearer|[Tt]oken) )""")
_VALUE = re.compile(
    rf""" "{_VALUE_START}((?:[^"\\\n]|\\.)++)" | '{_VALUE_START}([^'\n]++)' | {_VALUE_START}([^\s&;,"')]++) """,
    re.VERBOSE,
)
_HINTS = ("pass", "pw", "secret", "token", "credential", "authorization", "cookie", "key")
_NO_VALUES = frozenset({"", "true", "false", "yes", "no", "on", "off", "none", "null", "<<undefined>>"})


@functools.lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    words = _words(name)
    return bool(_ANYWHERE_IN_NAME.search(words) or (_SHORT_FORMS.search(words) and not _OTHER_PASS.search(words)))


def is_secret(name: str, value: str) -> bool:
    """A switch such as `use_token: true` is no secret, nor is a count such as `pass: 3`."""
    if not is_secret_name(name) or value.lower() in _NO_VALUES:
        return False
    return not (value.isdigit() and len(value) < 4 and not _ANYWHERE_IN_NAME.search(_words(name)))


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Where `text` has the password of an address, or a value after a secret's name: in order, and not overlapping."""
    if "=" not in text and ":" not in text:
        return []
    spans: list[tuple[int, int]] = []
    for start, end in sorted(_spans(text)):
        if spans and start < spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    return spans


def _spans(text: str) -> Iterator[tuple[int, int]]:
    if "://" in text and "@" in text:
        yield from (match.span(match.lastindex or 0) for match in _IN_ADDRESS.finditer(text))
    lower = text.lower()
    if not any(hint in lower for hint in _HINTS):  # far quicker than the pattern, on a flood of output
        return
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        if _ends_as_secret(name[1]) and (value := _VALUE.match(text, position)):
            position = value.end()
            if value[value.lastindex or 0].lower() not in _NO_VALUES:
                yield value.span(value.lastindex or 0)


@functools.lru_cache(maxsize=1024)
def _ends_as_secret(name: str) -> bool:
    """Within a text, where `PASS=12` or `token_count=3` may be a tool's output, only a plain name counts."""
    return bool(_AT_END_OF_NAME.search(_words(name)))


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name[-200:])).lower()
