import gc
import weakref

from kombu.asynchronous.timer import Timer

from hfr_celery.tasks import memory


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_worker_frees_its_cycles_although_pythons_collector_never_runs():
    timer = Timer()
    gc.disable()
    try:
        memory.release_regularly(timer)
        garbage = weakref.ref(Cycle())
        assert garbage()
        timer.apply_entry(timer.queue[0].entry)
        assert not garbage()
    finally:
        gc.unfreeze()
        gc.enable()
