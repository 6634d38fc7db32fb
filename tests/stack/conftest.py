"""The tests of `make test-stack`. They need a Docker engine, and no container registry."""

import fcntl
import re
import sys

import pytest

from tests.stack.containers import ROOT, run

RELEASED_COMMIT = "3db1793"


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(1800))  # the first of each file includes building the images


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (stack := item.funcargs.get("stack")):
        report.sections.append(("status", stack.exec("export", "hfr", "status", check=False).stdout))
        report.sections.append(("the containers' logs", "\n".join(stack.logs().splitlines()[-600:])))
    return report


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A checkout of the first release; None in a clone without that history."""
    folder = tmp_path_factory.mktemp("released")
    if run("git", "archive", "--output", folder / "all.tar", RELEASED_COMMIT, cwd=ROOT, check=False).returncode:
        return None
    run("tar", "--extract", "--file", "all.tar", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def images(released):
    """The settings that name the stand-ins. The release had no such settings, so its files get the names."""
    with (script := ROOT / "scripts" / "make-stand-ins").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the test files run side by side
        tag = run(script, sys.executable, ROOT, *filter(None, [released])).stdout.strip()
    python, redis = f"hfr-stand-in-python:{tag}", f"hfr-stand-in-redis:{tag}"
    for file in [released / "docker" / "Dockerfile", released / "docker-compose.yml"] if released else []:
        file.write_text(re.sub(r"redis:7\S+", redis, re.sub(r"python:3\S+", python, file.read_text())))
    return {"HFR_PYTHON_IMAGE": python, "HFR_REDIS_IMAGE": redis}
