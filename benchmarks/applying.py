"""`hfr apply`, from its start to its exit, in mid-campaign; and what kept campaigns cost."""

from functools import partial

import redis

from benchmarks.measuring import Figure, seconds_of
from benchmarks.sizes import mean_handover
from benchmarks.workloads import LAB, RELEASE_SIZE, bring_to_midway, nodes_of, play_past, service, spread, write_plan
from hfr_celery.planning.reading import plan_document
from hfr_celery.service.campaigns import finishing, keeping
from hfr_celery.service.commands import admission
from tests.sites import entry, suites
from tests.waiting import wait_until

_TARGETS = {RELEASE_SIZE: 1, 100_000: 10}
_KEPT = 100
_REPEATS = 12  # as in a release. Redis also remembers the last 20 durations of each job, whatever their campaigns
_NOISE = 1.25  # by which two measurements of the same cost may differ


def apply_figures():
    for count, target in _TARGETS.items():
        with service(sleep_interval=600) as site:
            bring_to_midway(site, count, count // 2, note="@[Params.build:rc1]")
            edits = {
                "nothing changed": (count, {}, ()),
                "a tenth withdrawn, the rest reprioritised": (count * 9 // 10, {"prio": 3}, ()),
                "a re-spin of every run": (count * 9 // 10, {"prio": 3}, ("--param", "build=rc2")),
            }
            for what, (runs, options, params) in edits.items():
                write_plan(site, spread(runs, estimate=240, note="@[Params.build:rc1]", **options))
                seconds = seconds_of(partial(site.hfr, "apply", "--yes", *params))
                yield Figure(f"hfr apply, {count:,} runs, {what}", seconds, "s", target)


def kept_figures():
    one = dict(_costs_after(1))
    yield from (Figure(f"{what}, after 1 kept campaign", value, unit) for (what, unit), value in one.items())
    for (what, unit), value in _costs_after(_KEPT):
        yield Figure(f"{what}, after {_KEPT} kept campaigns", value, unit, round(_NOISE * one[what, unit], 2))


def _costs_after(count):
    with service(sleep_interval=600) as site:
        site.hfr("pause")
        write_plan(site, [entry(node, suites(4), estimate=0.01, repeat=_REPEATS) for node in nodes_of(LAB)])
        with site.context() as context:
            for _ in range(count):
                _keep_a_release(context)
            site.hfr("submit")
            site.hfr("resume")
            keeping.tidy(context, set())
            wait_until(lambda: len(context.store.campaigns.live()) == 1)
            wait_until(lambda: len(site.lab.jobs.on_machines) == len(site.lab.machines))
            with redis.Redis.from_url(context.environment.store_url) as client:
                yield ("Redis's data", "MB"), client.info("memory")["used_memory"] / 2**20
        yield ("hfr status", "s"), seconds_of(partial(site.hfr, "status"), 15)
        yield ("hfr campaigns", "s"), seconds_of(partial(site.hfr, "campaigns"), 7)
        yield ("hand-over", "ms"), 1000 * mean_handover(site.lab)


def _keep_a_release(context):
    batch = admission.read_request(context, plan_document(None, context.settings), {})
    numbers = admission.submit(context, batch).numbers
    play_past(context.store, len(numbers), numbers.start, seconds=1)  # or each real job would seem to leave early
    wait_until(lambda: finishing.finish(context) or finishing.is_finished(context.store))
    keeping.tidy(context, set())
