"""Getting through to GitHub: addresses, certificates, proxies and tokens."""

import http.server
import threading
import time
from types import SimpleNamespace

import pytest

from hfr_celery.errors import InputError
from hfr_celery.github import tokens
from hfr_celery.github.errors import NotSentError
from tests.sites import inputs


def dispatch(client):
    return client.dispatch("perf.yml", "master", inputs(), ask_for_id=True)


@pytest.fixture
def middleman():
    """A server that gives every request the same answer."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(server.status)
            self.send_header("Location", server.target + self.path)
            self.end_headers()

        do_CONNECT = do_GET  # noqa: N815

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.target = f"http://127.0.0.1:{server.server_port}", ""
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_private_authority_is_named_and_can_be_trusted(make_lab, make_client):
    lab = make_lab(tls=True, api_path="/api/v3")
    with pytest.raises(InputError, match=r"not trusted: self.signed certificate.*REQUESTS_CA_BUNDLE"):
        dispatch(make_client(REQUESTS_CA_BUNDLE=""))
    assert dispatch(make_client(SSL_CERT_FILE=str(lab.github.certificate))).id == lab.jobs[0].id
    with pytest.raises(InputError, match=r"REQUESTS_CA_BUNDLE: .*/nowhere\.pem"):
        dispatch(make_client(REQUESTS_CA_BUNDLE="/nowhere.pem"))
    assert dispatch(make_client(**lab.environment)).id == lab.jobs[1].id


def test_the_address_of_the_web_site_is_told_from_that_of_the_api(make_lab, make_client, middleman):
    lab = make_lab(api_path="/api/v3")
    middleman.status = 302
    for url in (lab.github.url.removesuffix("/api/v3"), middleman.url):
        with pytest.raises(InputError, match="https://HOST/api/v3"):
            make_client(GITHUB_URL=url).workflow("perf.yml")
    middleman.status = 404
    with pytest.raises(NotSentError, match="an error page"):
        make_client(GITHUB_URL=f"{middleman.url}/api/v3").probe()


def test_a_dispatch_stays_a_dispatch_after_a_301(make_lab, make_client):
    lab, client = make_lab(api_path="/api/v3"), make_client()
    lab.github.rename("acme/renamed")
    lab.github.faults.moves_with_301 = True
    assert dispatch(client).id == lab.jobs[0].id
    assert [listed.run.id for listed in client.runs_of_last(60)] == [lab.jobs[0].id]
    assert lab.github.calls[-1].query == "per_page=100&page=1"


def test_the_token_does_not_follow_a_move_to_another_server(make_lab, make_client, middleman):
    lab = make_lab()
    middleman.status, middleman.target = 301, lab.github.url
    with pytest.raises(InputError, match=f"has moved to {lab.github.url}"):
        make_client(GITHUB_URL=middleman.url).probe()
    assert not lab.github.calls


def test_a_proxy_that_refuses_is_named_without_its_password(make_lab, make_client, middleman):
    make_lab(tls=True)
    middleman.status = 407
    with pytest.raises(NotSentError, match=r"the proxy .*407") as error:
        dispatch(make_client(HTTPS_PROXY=middleman.url.replace("//", "//user:hunter2@")))
    assert "hunter2" not in str(error.value)
    assert dispatch(make_client(NO_PROXY="127.0.0.1"))


@pytest.fixture
def clock(monkeypatch):
    """Moves the clock by which tokens age, but not that of signatures, which the server checks."""
    ahead = SimpleNamespace(seconds=0)
    monkeypatch.setattr(tokens, "_now", lambda: time.time() + ahead.seconds)
    return ahead


def test_an_apps_token_is_renewed_before_it_expires_and_outlasts_a_failed_renewal(make_lab, make_client, clock):
    lab = make_lab()
    app = lab.github.install_app()
    client = make_client(GITHUB_PAT="", **app.environment)

    def tokens_after(minutes):
        clock.seconds = minutes * 60
        dispatch(client)
        return len(app.tokens)

    assert [tokens_after(minutes) for minutes in (0, 40, 50)] == [1, 1, 2]
    lab.github.faults.failing_urls = "access_tokens"
    assert tokens_after(100) == 2
    with pytest.raises(NotSentError):
        tokens_after(111)
    assert len(lab.github.dispatches) == len(lab.jobs) == 4


def test_a_revoked_token_of_an_app_is_replaced_at_once(make_lab, make_client):
    lab = make_lab()
    app = lab.github.install_app()
    client = make_client(GITHUB_PAT="", **app.environment)
    client.probe()
    app.tokens.clear()
    assert dispatch(client).id == lab.jobs[0].id


def test_what_is_wrong_with_an_app_is_named(make_lab, make_client):
    app = make_lab().github.install_app()
    app.installed = False
    causes = {
        "is it installed": {},
        "check GITHUB_APP_ID": {"GITHUB_APP_ID": "1"},
        "needs the App's private key": {"GITHUB_APP_KEY": ""},
        "not the private key": {"GITHUB_APP_KEY": "ghp_0123"},
    }
    for cause, variables in causes.items():
        with pytest.raises(InputError, match=cause):
            make_client(**app.environment | variables).probe()
