"""Between records and what Redis holds."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# redis-py types every reply as a union with an awaitable, which says nothing.
Client = Any

DAY = 24 * 3600

encode = msgspec.json.encode


def decode(raw: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(raw, type=kind)


def decode_optional(raw: bytes | None, kind: type[T]) -> T | None:
    return None if raw is None else decode(raw, kind)


def decode_hash(raw: dict[bytes, bytes], kind: type[T]) -> dict[str, T]:
    return {field.decode(): decode(value, kind) for field, value in raw.items()}


def text_hash(raw: dict[bytes, bytes]) -> dict[str, str]:
    return {field.decode(): value.decode() for field, value in raw.items()}


def seconds(time_reply: tuple[int, int]) -> float:
    return round(time_reply[0] + time_reply[1] / 1e6, 3)


def in_chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
