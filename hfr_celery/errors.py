"""The two ways in which a command fails without a traceback."""

from typing import NamedTuple

_MOST_SHOWN = 500


class Fault(NamedTuple):
    """One thing that is wrong with some input."""

    source: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.cause}" if self.line else f"{self.source}: {self.cause}"


class HfrError(Exception):
    """HFR cannot do its job."""

    exit_code = 3


class InputError(HfrError):
    """A file or an argument is wrong. Nothing was changed."""

    exit_code = 2

    def __init__(self, *faults: Fault | str) -> None:
        self.faults = tuple(dict.fromkeys(faults))
        lines = [str(fault) for fault in self.faults[:_MOST_SHOWN]]
        if len(self.faults) > _MOST_SHOWN:
            lines.append(f"and {len(self.faults) - _MOST_SHOWN} more faults")
        super().__init__("\n".join(lines))
