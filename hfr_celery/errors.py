"""The two ways in which a command fails without a traceback."""

from typing import NamedTuple

MAX_FAULTS = 500  # nobody reads more, and finding millions would take minutes and gigabytes
TOO_MANY_FAULTS = "there are too many faults to tell them all"


class Fault(NamedTuple):
    """One thing that is wrong with some input."""

    source: str
    line: int | None
    cause: str
    key: str = ""  # the key that is repeated, if that is the fault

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
        lines = [str(fault) for fault in self.faults[:MAX_FAULTS]]
        if len(self.faults) > MAX_FAULTS:
            lines.append(TOO_MANY_FAULTS)
        super().__init__("\n".join(lines))
