"""What a stage's steps get from their testbed's topology file, which Redis does not hold."""

from contextlib import suppress

from hfr_celery.config.testbed_file import TestbedFile
from hfr_celery.config.topology import find_testbed_file
from hfr_celery.errors import InputError
from hfr_celery.service.context import ServiceContext


def testbed_file_of(context: ServiceContext, testbed: str, machine: str | None) -> TestbedFile | None:
    """None if there is no machine, or if the testbed's file is gone, faulty, or now names another machine."""
    if machine:
        with suppress(InputError):  # the watcher tells of a faulty file, and most steps can do without it
            file = find_testbed_file(context.settings.dir_testbeds, testbed)
            return file if file and file.testbed.machine == machine else None
    return None
