"""Figures, and the ways in which they are taken."""

import time
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil


class Figure(NamedTuple):
    what: str
    value: float
    unit: str = ""
    target: float | None = None  # at most

    @property
    def misses(self):
        return self.target is not None and self.value > self.target

    def __str__(self):
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        verdict = "" if self.target is None else f"{'MISSES' if self.misses else 'holds'} {self.target:g}"
        return f"{self.what:<68}{value:>9} {self.unit:<4}{verdict}"


def seconds_of(work, times=1):
    """The median of so many goes."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return median(taken)


def processes_of(running):
    with suppress(psutil.Error):
        return [psutil.Process(running.process.pid), *running.family()]
    return []


def megabytes(processes):
    """Proportional set size, which counts a shared page once."""
    return _total(processes, lambda process: process.memory_full_info().pss) / 2**20


def cpu_seconds(processes):
    return _total(processes, lambda process: sum(process.cpu_times()[:2]))


def _total(processes, measure):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += measure(process)
    return total
