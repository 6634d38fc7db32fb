"""The private Redis on a disk that fills up. Filling a real one needs root, so the free space is made up."""

from types import SimpleNamespace

import psutil
from click.testing import CliRunner

from hfr_celery.cli.status import status_command
from hfr_celery.local.supervisor import Supervisor
from tests.waiting import wait_until


def test_a_full_disk_frees_the_ballast_for_redis_and_status_says_why(make_site, monkeypatch):
    site = make_site([])
    ballast = site.folder / ".hfr" / "ballast"
    with site.context() as context, Supervisor(context.environment, context.settings) as supervisor:
        supervisor.check_disk()
        assert ballast.stat().st_size == 16 * 2**20

        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        assert "free some space" in CliRunner().invoke(status_command).output
        next(child for child in psutil.Process().children() if child.name() == "redis-server").kill()
        assert "free some space" in wait_until(lambda: list(supervisor.tend()))[-1]
        assert not ballast.exists()
