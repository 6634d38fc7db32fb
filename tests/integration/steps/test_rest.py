import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hfr_celery.steps import web
from tests.unit.steps.harness import Bench, capture, say, step

HOSTILE = 'a", "admin": true, "b": "/../?x=1&y#\\'


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append((self.command, self.path, body))
        if self.path == "/hang":
            self.server.on_hang()
            self.server.closing.wait()
            return
        self.server.keys.append(self.headers.get("X-Api-Key"))
        self.send_response({"/broken": 500, "/moved": 302, "/away": 302}.get(self.path, 200))
        elsewhere = f"http://localhost:{self.server.server_port}" if self.path == "/away" else ""
        self.send_header("Location", f"{elsewhere}/report")
        self.end_headers()
        with suppress(OSError):
            while self.path in ("/endless", "/moved"):
                self.wfile.write(b"x" * 65536)
            self.wfile.write(b'{"access_token": "t0ps3cret"}' if self.path == "/login" else b"report\nfailed: 3\n")

    do_GET = do_POST = do_PATCH = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.closing, server.on_hang = [], threading.Event(), lambda: None
        server.keys = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def call(port, endpoint, **config):
    return step("Run.RestApi", Host="127.0.0.1", Port=port, Endpoint=endpoint, **config)


@pytest.mark.parametrize(("endpoint", "passed_on"), [("/moved", "k3y-k3y"), ("/away", None)])
def test_headers_follow_a_redirect_only_within_the_host(server, tmp_path, endpoint, passed_on):
    Bench(tmp_path).run(call(server.server_port, endpoint, Headers={"X-Api-Key": "k3y-k3y"}))
    assert server.keys == ["k3y-k3y", passed_on]


def test_a_reply_is_logged_for_the_next_step(server, tmp_path):
    bench = Bench(tmp_path)
    assert bench.run(call(server.server_port, "report"), capture(r"failed: (\d+)")).published == {"found": "3"}
    assert "Status '200'; Response: 'report" in bench.log


@pytest.mark.parametrize(
    ("responses", "aborts"),
    [
        (None, False),
        ("None", False),
        ("500", False),
        ([200, "500"], False),
        ("[200, 500]", False),
        ("Success", True),
        (200, True),
    ],
)
def test_an_unexpected_status_aborts(server, tmp_path, responses, aborts):
    assert Bench(tmp_path).run(call(server.server_port, "/broken", Responses=responses)).aborted == aborts


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ('{"a": "\\"@[v]", "b": @[v], "n": @[n], "on": @[on]}', {"a": f'"{HOSTILE}', "b": HOSTILE, "n": 5, "on": True}),
        ({"a": ["@[v]"], "n": 1}, {"a": [HOSTILE], "n": 1}),
        ("@[object]", {"k": 1}),
    ],
)
def test_a_value_is_data_in_a_json_payload(server, tmp_path, payload, expected):
    bench = Bench(tmp_path, published={"v": HOSTILE, "n": 5, "on": True, "object": '{"k": 1}'})
    bench.run(call(server.server_port, "/", Method="PATCH", Payload=payload))
    assert json.loads(server.requests[0][2]) == expected


def test_a_value_is_data_in_an_endpoint_and_a_form(server, tmp_path):
    post = call(server.server_port, "/a/@[v]?q=@[v]", Method="post", PayloadMode="Form", Payload='{"f": "@[v]"}')
    Bench(tmp_path, published={"v": "x/y&z#"}).run(post)
    assert server.requests == [("POST", "/a/x%2Fy%26z%23?q=x%2Fy%26z%23", "f=x%2Fy%26z%23")]


@pytest.mark.parametrize(
    ("endpoint", "headers", "value"), [("/", {"X-Note": "@[v]"}, "a\r\nX-Admin: 1"), ("/runs/@[v]/log", {}, "..")]
)
def test_a_value_cannot_add_a_header_or_leave_its_path(server, tmp_path, endpoint, headers, value):
    assert Bench(tmp_path, published={"v": value}).run(call(server.server_port, endpoint, Headers=headers)).aborted
    assert server.requests == []


def test_a_token_in_a_reply_can_be_published_and_is_not_logged(server, tmp_path):
    bench = Bench(tmp_path)
    outcome = bench.run(call(server.server_port, "/login"), capture('.*token": "(.*)"'), say("@[found]"))
    assert outcome.published == {"found": "t0ps3cret"}
    assert "t0ps3cret" not in bench.log


@pytest.mark.parametrize(("endpoint", "logged"), [("/endless", "only the first 4 MB"), ("/moved", "failed: 3")])
def test_an_endless_body_is_not_read_to_its_end(server, tmp_path, endpoint, logged):
    bench = Bench(tmp_path)
    assert bench.run(call(server.server_port, endpoint)).verdict == "NotSet"
    assert logged in bench.log


def test_no_connection_aborts_after_three_retries(closed_port, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "RETRY_SECONDS", 0)
    bench = Bench(tmp_path)
    assert bench.run(call(closed_port, "/")).aborted
    assert bench.log.count("trying again") == 3


def test_a_request_that_arrived_is_not_sent_again(server, tmp_path):
    assert Bench(tmp_path).run(call(server.server_port, "/hang", Method="POST", Timeout=0.2)).aborted
    assert len(server.requests) <= 1


def test_cancelling_ends_the_retries(closed_port, tmp_path):
    assert Bench(tmp_path, cancel_at="trying again").run(call(closed_port, "/")).verdict == "Cancel"


def test_cancelling_ends_the_wait_for_a_reply(server, tmp_path):
    bench = Bench(tmp_path)
    server.on_hang = bench.job.cancel.set
    assert bench.run(call(server.server_port, "/hang", Timeout=600)).verdict == "Cancel"
