"""The manual's first page, typed into a shell: from `hfr init` to four runs on four boards behind one controller."""

import json
import re
import sys
from pathlib import Path

import hfr_celery
from hfr_celery.config.workflow_file import WorkflowFile
from hfr_celery.simulator import Fate, Input, Lab, Workflow
from tests.sites import BIN, Running, free_ports, outside_variables
from tests.waiting import wait_until

MANUAL = Path(__file__).parents[3] / "docs" / "getting-started.md"
STARTER = Path(hfr_celery.__file__).parent / "starter" / "workflow" / "lab-test.yml"
EDITOR = """\
#!{python}
import pathlib, re, sys
file = pathlib.Path(sys.argv[1])
text = file.read_text()
if file.name == "run_conf.yaml":
    before, word, rest = text.partition("# workflows:")
    text = before + re.sub("(?m)^# ", "", word + rest)
else:
    text = re.sub("(?m)^(host|port|username):.*", "", text).replace("/tmp/", "{locks}/") + {login!r}
file.write_text(text)
"""


def commands():
    after_installing = MANUAL.read_text().partition("## A first experiment")[2]
    return "".join(re.findall(r"```sh\n(.*?)```", after_installing, re.DOTALL))


def starter_on_github():
    declared = WorkflowFile.parse(STARTER.read_bytes(), STARTER.name).inputs
    inputs = {name: Input() for name in declared if name != "hfr_run_id"}
    return Workflow(STARTER.name, inputs, job_name="lab-test-{suite}", refs=["main"], source=STARTER.read_text())


def test_a_new_user_gets_four_runs_in_parallel(make_site, make_sshd):
    home, sshd = make_site([]).folder / "home", make_sshd()
    home.mkdir()
    login = "".join(f"{key}: {json.dumps(value)}\n" for key, value in sshd.login.items())
    (editor := home / "editor").write_text(EDITOR.format(python=sys.executable, locks=home, login=login))
    editor.chmod(0o755)
    with Lab(home / "github", fate=Fate.HELD, workflows=[starter_on_github()]) as lab:
        (home / ".github-token").write_text(lab.github.token)
        variables = outside_variables() | {"HOME": str(home), "EDITOR": str(editor), "GITHUB_URL": lab.github.url}
        variables["PATH"] = f"{BIN}:{variables['PATH']}"
        script = commands().replace("8080", str(free_ports(1)[0]))
        shell = Running(["bash", "-e", "-c", script], home, variables, home / "shell.log")
        try:
            wait_until(lambda: shell.process.poll() is not None or len(lab.jobs.dispatched) == 4, 120)
            jobs = list(lab.jobs.dispatched)
            given = sorted((job.inputs["testbed"], job.inputs["serial_port"]) for job in jobs)
            assert given == [(f"board{n}", f"/dev/ttyUSB{n}") for n in (1, 2, 3, 4)], shell.output
            for job in jobs:
                assert list(home.glob(f"{job.inputs['testbed']}.lock/hfr-run-{job.hfr_id}-*"))
            wait_until(lambda: all(job.status == "in_progress" for job in jobs))
            for job in jobs:
                job.finish()
            assert shell.wait() == 0, shell.output
        finally:
            shell.stop()
    assert (shell.output.count("available"), list(home.glob("*.lock"))) == (4, []), shell.output
