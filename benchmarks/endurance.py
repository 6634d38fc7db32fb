"""10,000 runs through one service, as ten campaigns."""

from benchmarks.measuring import Figure, megabytes, processes_of
from benchmarks.workloads import service, spread, write_plan
from hfr_celery.local.children import LOG_BYTES
from hfr_celery.simulator import Fate, Timing

_MACHINES = [(f"2n-k{number}",) for number in range(10) for _ in range(4)]
_CAMPAIGNS, _RUNS = 10, 1000
_WARM_UP = 2  # campaigns in which threads and caches are still being made


def figures():
    lab = {"timing": Timing(setup=0.2, test=0.4), "fate": Fate.PASSES}
    with service(_MACHINES, lab, sleep_interval=1) as site:
        write_plan(site, spread(_RUNS, _MACHINES))
        memory, records = [], []
        for _ in range(_CAMPAIGNS):
            site.hfr("submit")
            site.hfr("wait", timeout=600)
            redis = site.serving.child("redis-server")
            memory.append((megabytes(set(processes_of(site.serving)) - {redis}), megabytes([redis])))
            records.append(len(site.states()))
        (warm, warm_redis), (last, last_redis) = memory[_WARM_UP - 1], memory[-1]
        yield Figure("runs done", len(site.completed_suites()))
        yield Figure(f"memory without Redis, after {_WARM_UP * _RUNS:,} runs", warm, "MB")
        yield Figure(f"memory without Redis, after {_CAMPAIGNS * _RUNS:,} runs", last, "MB", round(1.05 * warm))
        yield Figure(f"Redis, after {_WARM_UP * _RUNS:,} runs", warm_redis, "MB")
        yield Figure(f"Redis, after {_CAMPAIGNS * _RUNS:,} runs", last_redis, "MB")
        yield Figure("most run records in Redis", max(records), "", _RUNS)
        largest = max(log.stat().st_size for log in (site.folder / ".hfr" / "logs").iterdir())
        yield Figure("largest log file", largest / 2**20, "MB", LOG_BYTES / 2**20)
