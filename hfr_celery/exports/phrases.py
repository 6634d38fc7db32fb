"""Findings as people read them, in the commands and the reports alike."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hfr_celery.core.findings.comparison import DurationMove
from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.findings.rows import FindingChange, Group
from hfr_celery.core.findings.sign_off import Gap, Lack
from hfr_celery.core.findings.waivers import Excuses, Waiver
from hfr_celery.core.phrases import counted, span

_HEADLINE = 160
_FINDINGS = {
    Finding.PASSES: ("passes", "pass"),
    Finding.FAILS: ("fails", "fail"),
    Finding.FAILS_ON_TESTBED: ("fails on one testbed", "fail on one testbed"),
    Finding.FLAKY: ("is flaky", "are flaky"),
    Finding.SKIPPED: ("is skipped", "are skipped"),
}
_LACKS = {
    Lack.UNFINISHED: "not finished",
    Lack.NO_RESULT: "without a result",
    Lack.TESTS_UNREAD: "with tests that were not read",
    Lack.UNEXPLAINED: "that failed where no test explains it",
}


def findings(counts: Counter[Finding]) -> str:
    parts = [f"{counts[kind]:,} {words[counts[kind] != 1]}" for kind, words in _FINDINGS.items() if counts[kind]]
    return f"{counted(counts.total(), 'test')}: {', '.join(parts)}." if parts else "No test has been read."


def changes(counts: Counter[FindingChange]) -> str:
    return ", ".join(f"{counts[change]:,} {change}" for change in FindingChange)


def lacks(gaps: Sequence[Gap]) -> list[str]:
    counts = Counter(gap.lack for gap in gaps)
    return [f"{counted(counts[lack], 'run')} {words}" for lack, words in _LACKS.items() if counts[lack]]


def cause(group: Group) -> str:
    """The start of its message, on one line."""
    text = " ".join(group.first.message.split()) or "(no message)"
    text = text if len(text) <= _HEADLINE else f"{text[: _HEADLINE - 1]}…"
    return f"{text} (and similar)" if group.messages_differ else text


def some(texts: Sequence[str], shown: int) -> str:
    more = f" and {len(texts) - shown:,} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + more


def job(label: str, node: str) -> str:
    return label if node in label else f"{label} on {node}"


def duration(move: DurationMove) -> str:
    share = move.new_seconds / move.old_seconds - 1
    return f"{span(move.old_seconds)} to {span(move.new_seconds)} ({share:+.0%})"


def idle_waivers(excuses: Excuses) -> Iterator[str]:
    """Ask once every failure has been looked up."""
    for waiver in excuses.expired:
        yield f"{_waiver(excuses, waiver)} ended on {waiver.until}, and excuses nothing any more."
    for waiver in excuses.unused:
        yield f"{_waiver(excuses, waiver)} matches no failure."


def _waiver(excuses: Excuses, waiver: Waiver) -> str:
    patterns = ", ".join(f"{key} {text}" for key in ("test", "job", "node") if (text := getattr(waiver, key)) != "*")
    return f"{excuses.source}:{waiver.line}: the waiver {waiver.ticket} ({patterns or 'everything'})"
