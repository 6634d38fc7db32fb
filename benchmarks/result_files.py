"""Reading a very large output.xml, and collecting many Robot Framework reports from a slow server."""

import gzip
import http.server
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import Figure
from benchmarks.workloads import play_past, service, spread, write_plan
from tests.result_files import by_robot
from tests.waiting import wait_until

REPORTS, TESTS, DELAY = 100, 500, 0.2
_OUTPUT_SIZE = 200 * 2**20
_READER = """
import sys
from pathlib import Path
from hfr_celery.result_files.reading import ResultFiles
files = ResultFiles(Path())
files.add("output.xml", open(sys.argv[1], "rb"))
print(files.reading().sheet.counts.total, Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def figures():
    with tempfile.TemporaryDirectory() as name:
        out = robot_files(Path(name))
        yield from _large_output(out)
        with slow_server(gzip.compress((out / "report.html").read_bytes())) as url:
            yield from _collecting(url)


def robot_files(folder):
    steps = "    Log    trial\n    Should Be True    {}\n"
    tests = (f"64B-{n % 4 + 1}c-ethip4-case{n}-mrr\n{steps.format(n % 25)}" for n in range(TESTS))
    return by_robot(folder, {"ip4": "*** Test Cases ***\n" + "".join(tests)})


@contextmanager
def slow_server(content):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(DELAY)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _large_output(out):
    """Robot Framework's own file, with its suite written again and again under new names."""
    text = (out / "output.xml").read_bytes()
    start, end = text.index(b'<suite id="s1-s1"'), text.index(b"</suite>") + len(b"</suite>")
    copies = _OUTPUT_SIZE // (end - start) + 1
    with (large := out / "large.xml").open("wb") as file:
        file.write(text[:start])
        file.writelines(text[start:end].replace(b'name="Ip4"', b'name="Ip4 %d"' % n) for n in range(copies))
        file.write(text[end:])
    began = time.perf_counter()
    total, peak_kb = map(int, subprocess.check_output([sys.executable, "-c", _READER, large]).split())
    assert total == copies * TESTS
    what = f"reading an output.xml of {large.stat().st_size >> 20} MB with {total:,} tests"
    yield Figure(what, time.perf_counter() - began, "s")
    yield Figure("... the process's peak memory", peak_kb / 1024, "MB", 150)


def _collecting(url):
    """From the end of the runs. One at a time, the server's delays alone would be twice the target."""
    with service(run_log_url=url) as site:
        site.hfr("pause")
        write_plan(site, spread(REPORTS, results={"url": "@{LogUrl}/report.html.gz"}))
        site.hfr("submit")
        site.read(lambda store: play_past(store, REPORTS))
        site.hfr("resume")
        wait_until(lambda: site.read(lambda store: not store.runs.active()), 120)
        runs = site.read(lambda store: list(store.runs.all()))
    assert {(run.test_counts.total, run.test_counts.failed) for run in runs} == {(TESTS, TESTS // 25)}
    seconds = max(run.history[-1].at for run in runs) - min(run.attempts[0].ended_at for run in runs)
    yield Figure(
        f"collecting {REPORTS} reports from a server that answers in {DELAY} s", seconds, "s", REPORTS * DELAY / 2
    )
