"""The wheel holds all that the product needs, and the demo runs from it."""

import csv
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.sites import outside_variables

ROOT = Path(__file__).parents[3]


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = (path for path in (ROOT / "hfr_celery").rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert packed == {str(path.relative_to(ROOT)) for path in sources}

    variables = outside_variables() | {"PYTHONPATH": str(tmp_path / "site"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-m", "hfr_celery", "demo"]
    demo = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "Board: http://127.0.0.1:" in demo.stdout
    assert "canceled -> queued" in demo.stdout
    assert "Verdict: Inconclusive" in demo.stdout
    with Path(re.search(r"\S+/data\.csv", demo.stdout)[0]).open() as export:
        assert {row["HFR conclusion"] for row in csv.DictReader(export)} == {"success"}
