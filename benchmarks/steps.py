"""Steps and expansion."""

from functools import partial

from benchmarks.measuring import Figure, seconds_of
from hfr_celery.core.templating.expansion import Scope, expand
from tests.sites import open_site

_SCOPE = Scope({"Iter0": 1}, {"branch": "rls2606"}, {})
_TEXTS = {"placeholders": "a @{Iter0} b @[Params.branch] ", "unclosed placeholders": "@[ @{ "}


def figures():
    with open_site([]) as site:
        for count, target in ((1, None), (10_000, 2)):
            steps = (
                {"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": f"@{{ExecutionId}} {n}"}}
                for n in range(count)
            )
            seconds = seconds_of(partial(site.hfr, "exec", site.testcase("many", *steps)), 5)
            yield Figure(f"hfr exec, {count:,} Run.Message", seconds, "s", target)
    for what, piece in _TEXTS.items():
        small, large = (seconds_of(partial(expand, piece * (size // len(piece)), _SCOPE), 5) for size in (10**5, 10**7))
        yield Figure(f"expanding 10 MB of {what}", large, "s")
        yield Figure("  its time for a byte, over that at 100 kB", large / small / 100, "", 2)
