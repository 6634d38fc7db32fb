"""The `quiet_windows` setting."""

import re
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from hfr_celery.config.validation import FileModel, Name, nearest
from hfr_celery.core.model.quiet import QuietWindow

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}


def _day(text: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(text) >= 3 and name.startswith(text):
            return number
    raise ValueError("write daily, weekdays, weekends, or days such as mon-thu or [sat, sun]")


def _days(value: Any) -> tuple[int, ...]:
    days: set[int] = set()
    for item in value if isinstance(value, list) and value else str(value).split(","):
        first, dash, last = _GROUPS.get(text := str(item).strip().lower(), text).partition("-")
        begins, ends = _day(first.strip()), _day((last if dash else first).strip())
        days |= {(begins + step) % 7 for step in range((ends - begins) % 7 + 1)}
    return tuple(sorted(days))


def _minutes(value: Any) -> int:
    if not (match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])|24:00", str(value).strip())):
        raise ValueError("write a time of day such as 01:00 or 22:30")
    return int(match[1] or 0) * 60 + int(match[2] or 0)


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        raise ValueError("is no time zone" + nearest(name, available_timezones())) from None


_TimeOfDay = Annotated[int, PlainValidator(_minutes, json_schema_input_type=str)]


class Window(FileModel):
    """A time in which HFR starts nothing on a node."""

    days: Annotated[tuple[int, ...], PlainValidator(_days, json_schema_input_type=str | list[str])] = tuple(range(7))
    """Those on which it begins: daily, weekdays, weekends, mon-thu or a list."""
    start: _TimeOfDay = Field(alias="from")
    end: _TimeOfDay = Field(alias="to")
    """On the next day, unless it is after `from`."""
    zone: Annotated[Name, AfterValidator(_zone)]
    """Such as UTC or Europe/Bratislava."""

    @property
    def record(self) -> QuietWindow:
        return QuietWindow(self.days, self.start, self.end, self.zone)


Windows = Annotated[
    list[Window],
    Field(max_length=100),
    BeforeValidator(
        lambda value: [value] if isinstance(value, dict) else value, json_schema_input_type=Window | list[Window]
    ),
]
