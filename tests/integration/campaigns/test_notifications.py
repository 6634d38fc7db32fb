import http.server
import json
import threading

import pytest

from hfr_celery.simulator import Fate, Workflow
from tests.sites import entry
from tests.waiting import wait_until


@pytest.fixture
def receiver():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            kind, status = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["type"], server.status
            server.kinds += [kind] * (status == 200)
            self.send_response(status)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.kinds, server.status, server.url = [], 200, f"json://me:hunter2@127.0.0.1:{server.server_port}/hunter3"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("fate", "kind"), [(Fate.PASSES, "success"), (Fate.FAILS, "failure")])
def test_a_notification_has_the_type_of_its_event_and_a_refusal_its_status(make_engine, receiver, caplog, fate, kind):
    lab = {"fate": fate, "workflows": [Workflow(needs_approval=True)]}
    engine = make_engine([], lab, slots={"2n-icx": 1}, notify=[receiver.url], settle_time=600, nr_of_re_runs=0)
    receiver.status = 401
    alert = engine.start(entry()).alert("notification URL 1 fails: the server answered 401")
    assert "hunter" not in alert.text + caplog.text
    receiver.status = 200
    assert wait_until(lambda: receiver.kinds) == ["failure"]
    engine.job().approve()
    assert wait_until(lambda: receiver.kinds[1:]) == [kind]
