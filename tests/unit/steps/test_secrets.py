import json
from urllib.parse import quote, quote_plus

import pytest

from hfr_celery.core.templating.secrecy import mask, secret_values, secrets_within
from hfr_celery.core.templating.secret_names import is_secret_name
from tests.sites import free_ports
from tests.unit.steps.harness import Bench, say, step

SECRET_NAMES = """Password db_passwd X-API-Key apikey accessToken SSHPrivateKey PGPASSWORD github_pat GH_PAT db_pass
dbpass DB_PASS SSHPASS pass ssh_key sshKey authtoken clientsecret MYSQL_PWD admin_pw AWS_SECRET_ACCESS_KEY wifi_psk
password2 basic_auth slack_webhook_url license-key"""
OTHER_NAMES = """max_tokens Key Keys secretary VerdictOnPass author passes bypass by_pass compass pass_rate passed
first_pass low_pass passthrough path pattern compat public_key sort_key monkey keyboard auth tokenizer passive"""
AWKWARD = "p@ss w/ö'r\"d\\+%"


def shell(command):
    return step("Run.CliExecute", Parameters=command, CWD="/")


def test_a_secret_is_known_by_the_usual_spellings_of_its_name():
    assert [name for name in SECRET_NAMES.split() if not is_secret_name(name)] == []
    assert [name for name in OTHER_NAMES.split() if is_secret_name(name)] == []


def test_secrets_are_found_at_any_depth_and_within_text():
    value = {"a": [{"token": "t1"}], "secret": {"pin": 1234, "on": True, "none": ""}, "user": "ann", "pass": 3}
    assert secret_values([value, "postgres://ann:p@ss@db/x", "PGPASSWORD=abc psql"]) == {"t1", "1234", "p@ss", "abc"}


@pytest.mark.parametrize(
    ("text", "secrets", "masked"),
    [
        ("abcd abcdef", ["abcd", "abcdef"], "*** ***"),
        ("got xyz123", ["Bearer xyz123"], "got ***"),
        ("line two", ["line one\nline two"], "***"),
        ("a banana", ["a"], "*** banana"),
        ("text", [""], "text"),
        ("redis://:pw@a:1 https://ghp_0123456789abcdefghij@b", [], "redis://:***@a:1 https://***@b"),
        ("url=/a?x=1&access_token=abc&y=2 --password='a b'", [], "url=/a?x=1&access_token=***&y=2 --password='***'"),
        ('{"user": "ann", "apiKey": "a\\"b"}', [], '{"user": "ann", "apiKey": "***"}'),
        ("> Authorization: Bearer abc", [], "> Authorization: Bearer ***"),
    ],
)
def test_a_secret_is_masked(text, secrets, masked):
    assert mask(text, secrets) == masked


@pytest.mark.parametrize(
    "text",
    ["--- PASS: TestA PASS=12 bypass=1 token_count=3", "http://a:80/b@c ssh://git@d", "TOKEN=$(get) token=(.*) key=a"],
)
def test_ordinary_text_is_not_masked(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "encode",
    [json.dumps, repr, quote_plus, lambda text: quote(text, ""), lambda text: quote(json.dumps(text)[1:-1], "")],
)
def test_a_secret_is_masked_however_it_is_encoded(encode):
    assert mask(encode(AWKWARD), [AWKWARD]).strip("'\"") == "***"


@pytest.mark.parametrize("endpoint", ["/a/@[Params.token]", "@[Params.token]", "/a?p=@{JSONParameters}"])
def test_a_failed_request_does_not_show_the_token_in_its_address(tmp_path, monkeypatch, endpoint):
    monkeypatch.setattr("hfr_celery.steps.web.RETRY_SECONDS", 0)
    params = {"token": f"hunter {AWKWARD}"}
    bench = Bench(tmp_path, params, variables={"JSONParameters": json.dumps(params)})
    assert bench.run(step("Run.RestApi", Host="127.0.0.1", Port=free_ports(1)[0], Endpoint=endpoint)).aborted
    assert "***" in bench.log
    assert "hunter" not in bench.log


def test_a_secret_comes_from_a_variable_or_a_file_and_is_neither_shown_nor_inherited(tmp_path, monkeypatch):
    (tmp_path / "b").write_text("from-file\n")
    monkeypatch.setenv("HFR_SECRET_A", "from-variable")
    monkeypatch.setenv("HFR_SECRET_B_FILE", str(tmp_path / "b"))
    monkeypatch.setenv("HFR_NOTIFY", "json://a/hook-1 json://b/hook-2")
    bench = Bench(tmp_path)
    copy = step("Run.Publish", both="@[Secret.a] @[Secret.B] @[Secret.c:none]")
    outcome = bench.run(copy, say("@[both] json://b/hook-2"), shell("env"))
    assert outcome.published == {"both": "from-variable from-file none"}
    assert secrets_within(outcome.published, outcome.secrets) == ["from-file", "from-variable"]
    assert outcome.messages == ["*** *** none ***"]
    assert "HFR_SECRET" not in bench.log
    assert "HFR_NOTIFY" not in bench.log


def test_a_missing_secret_aborts_and_names_its_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("HFR_SECRET_B_FILE", str(tmp_path / "absent"))
    bench = Bench(tmp_path)
    assert bench.run(step("Flow.Sequence", say("@[Secret.a]"), say("@[Secret.b]"))).verdict == "Error"
    assert "set HFR_SECRET_A, or HFR_SECRET_A_FILE" in bench.log
    assert "HFR_SECRET_B_FILE: cannot read" in bench.log
