"""Keeps the lease of steps that run on this worker, and stops them when they may not go on."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from hfr_celery.core.lifecycle import leases
from hfr_celery.core.model.policy import Policy
from hfr_celery.service.context import ServiceContext
from hfr_celery.steps.lease import Lease

log = logging.getLogger(__name__)

_LOOK_INTERVAL = 0.25


class LeaseHolder:
    """The lease is counted from before each request that took or renewed it, by this worker's own clock.

    So it lapses here before it does in Redis, however late an answer comes.
    """

    def __init__(self, context: ServiceContext, policy: Policy, asked_at: float) -> None:
        self._context, self._renew_at = context, asked_at + leases.RENEWAL * policy.lease_time
        self.lease = Lease(asked_at + leases.WORKING_TIME * policy.lease_time, leases.GRACE * policy.lease_time)
        self.cancel, self.kill = threading.Event(), threading.Event()

    @property
    def is_shutting_down(self) -> bool:
        """Whether the steps were stopped because this worker is being stopped."""
        return self._context.stopping.is_set() and self.kill.is_set()

    def stop_steps(self, force: int) -> None:
        """0 stops no step, 1 all but those with NoStop, and 2 or more all."""
        for event in (self.cancel, self.kill)[:force]:
            event.set()

    @contextmanager
    def holding(self, renew: Callable[[], Policy | None], look: Callable[[], None]) -> Iterator[None]:
        """`renew` gives the policy in force, or None if the lease is lost. `look` is called four times a second."""
        is_over = threading.Event()
        threading.Thread(target=self._hold, args=[renew, look, is_over], name="lease", daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    def until_done(self, work: Callable[[], None]) -> None:
        """Calls `work` until Redis answers: hours of work must outlast an outage."""
        while True:
            with suppress(RedisError):
                return work()
            if self._context.stopping.wait(1):
                return None

    def _hold(self, renew: Callable[[], Policy | None], look: Callable[[], None], is_over: threading.Event) -> None:
        while not is_over.wait(_LOOK_INTERVAL):
            if self._context.stopping.is_set():
                self.stop_steps(2)
            try:
                if (asked_at := time.monotonic()) >= self._renew_at:
                    self._take_renewal(renew(), asked_at)
                look()
            except RedisError as error:
                log.debug("the lease of running steps cannot be renewed now: %s", error)

    def _take_renewal(self, policy: Policy | None, asked_at: float) -> None:
        if policy:
            self.lease.extend(asked_at + leases.WORKING_TIME * policy.lease_time)
            self._renew_at = asked_at + leases.RENEWAL * policy.lease_time
        else:
            self.lease.give_up()
