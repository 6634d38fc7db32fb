"""Tests wait on conditions, not on clocks."""

import time

POLL_SECONDS = 0.01


def wait_until(condition, timeout=30):
    """Call `condition` until it returns something truthy, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {value!r} after {timeout} s")
        time.sleep(POLL_SECONDS)
    return value
