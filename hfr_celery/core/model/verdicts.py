"""Verdicts, from a step's to a campaign's."""

from collections.abc import Iterable
from enum import StrEnum


class Verdict(StrEnum):
    """In rising severity. Compare them with `worst`, not with `<`, which compares their names."""

    NOT_SET = "NotSet"
    PASS = "Pass"
    INCONCLUSIVE = "Inconclusive"
    FAIL = "Fail"
    CANCEL = "Cancel"
    ERROR = "Error"

    @property
    def severity(self) -> int:
        return _SEVERITY[self]

    @property
    def is_bad(self) -> bool:
        return self.severity > Verdict.INCONCLUSIVE.severity


_SEVERITY = {verdict: severity for severity, verdict in enumerate(Verdict)}

_OF_CONCLUSION = {
    "success": Verdict.PASS,
    "failure": Verdict.FAIL,
    "cancelled": Verdict.CANCEL,
    **dict.fromkeys(("neutral", "skipped", "stale", "action_required"), Verdict.INCONCLUSIVE),
}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_SEVERITY.__getitem__, default=Verdict.NOT_SET)


def of_conclusion(conclusion: str | None, on_error: Verdict) -> Verdict:
    """The verdict for a workflow run's conclusion on GitHub."""
    return _OF_CONCLUSION.get(conclusion or "", on_error)
