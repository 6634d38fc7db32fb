"""The lab as a whole: what it is made of, and its start and stop."""

import resource
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

import yaml

from hfr_celery.simulator.github.certificates import write_certificate
from hfr_celery.simulator.github.server import GitHub
from hfr_celery.simulator.handovers import Handover, find_handovers
from hfr_celery.simulator.jobs import FIRST_RUN_ID, Jobs
from hfr_celery.simulator.loop import LOOPBACK, LoopThread
from hfr_celery.simulator.machine import Machine
from hfr_celery.simulator.scenario import Fate, Inputs, Timing
from hfr_celery.simulator.workflow import Workflow

_OPEN_FILES_PER_MACHINE = 16  # a listener, and two connections with a command each
_OPEN_FILES_BESIDES = 256


class Lab:
    """Runs inside `with`, from any thread. Its record can still be read afterwards.

    Each item of `machines` names the nodes that have a testbed on one machine. A port of 0 means any free one.
    """

    def __init__(
        self,
        folder: Path,
        machines: Sequence[Sequence[str]] = (),
        *,
        timing: Timing | None = None,
        fate: Fate | Callable[[Inputs], Fate] = Fate.PASSES,
        workflows: Sequence[Workflow] = (),
        repo: str = "acme/lab",
        token: str | None = None,
        password: str | None = None,
        address: str = LOOPBACK,
        github_port: int = 0,
        first_ssh_port: int = 0,
        first_run_id: int = FIRST_RUN_ID,
        api_path: str = "",
        tls: bool = False,
    ) -> None:
        self._folder = folder
        self._loop = LoopThread(self._serving)
        # A machine's path is pasted into shell commands under unknown quoting, and `folder` may have spaces in it.
        self._plain_path = Path(tempfile.gettempdir(), f"hfr-lab-{secrets.token_hex(6)}")
        password = password or f"pw-{secrets.token_hex(8)}"
        self.machines = [
            Machine(
                self._loop,
                index + 1,
                nodes,
                self._plain_path,
                address,
                first_ssh_port and first_ssh_port + index,
                password,
            )
            for index, nodes in enumerate(machines)
        ]
        by_file = {workflow.file: workflow for workflow in workflows or [Workflow()]}
        self.jobs = Jobs(self._loop, self.machines, by_file, timing or Timing(), fate, first_run_id)
        self.github = GitHub(self.jobs, by_file, repo, token, address, github_port)
        self.github.api_path = api_path
        self.github.certificate = folder / "github.pem" if tls else None

    def __enter__(self) -> Self:
        _allow_open_files(_OPEN_FILES_BESIDES + _OPEN_FILES_PER_MACHINE * len(self.machines))
        self._loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.stop()

    @property
    def environment(self) -> dict[str, str]:
        """The settings for this GitHub, spelled in the way that CSIT's own HFR understands as well."""
        return {
            "GITHUB_URL": self.github.url,
            "GITHUB_ACCOUNT": "repos",
            "GITHUB_REPO": self.github.repo,
            "GITHUB_PAT": self.github.token,
            **({"REQUESTS_CA_BUNDLE": str(self.github.certificate)} if self.github.certificate else {}),
        }

    def write_topologies(self, folder: Path) -> None:
        """One file for each testbed. The ports are known once the lab has started."""
        folder.mkdir(parents=True, exist_ok=True)
        for machine in self.machines:
            for node, testbed in machine.testbeds.items():
                text = yaml.safe_dump(machine.topology(node), sort_keys=False, explicit_start=True)
                (folder / f"{testbed}.yaml").write_text(text, encoding="utf-8")

    def handovers(self) -> list[Handover]:
        return find_handovers(self.machines, self.jobs.dispatched)

    def handover_delays(self) -> list[float]:
        """Seconds from each release of a machine to the dispatch that filled it again."""
        return [handover.delay for handover in self.handovers()]

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as services:
            self._folder.mkdir(parents=True, exist_ok=True)
            # A folder of its own, so that no reservation carries over from an earlier lab.
            self._plain_path.symlink_to(tempfile.mkdtemp(prefix="machines-", dir=self._folder.resolve()))
            services.callback(self._plain_path.unlink)
            if self.github.certificate:
                write_certificate(self.github.certificate, self.github.address)
            await services.enter_async_context(self.github.serving())
            for machine in self.machines:
                await services.enter_async_context(machine.serving())
            yield


def _allow_open_files(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (needed if hard == resource.RLIM_INFINITY else min(needed, hard), hard)
        )
