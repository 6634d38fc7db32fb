import redis

from tests.integration.campaigns.test_steps_in_campaigns import log_of, shell
from tests.sites import entry


def stored_in(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        client.config_set("rdbcompression", "no")
        return b"".join(client.dump(key) or b"" for key in client.scan_iter())


def test_secrets_under_harmless_names_reach_the_workflow_and_nothing_else(make_engine, redis_url, monkeypatch):
    monkeypatch.setenv("HFR_SECRET_LAB", "hunter1")
    engine = make_engine()
    before = [{"Task": "Run.Publish", "Config": {"copy": "@[Params.db_pass]"}}, shell("echo @[Params.login] @[copy]")]
    notes = ["@[Secret.lab] @[copy]", "postgres://ann:hunter3@db", "ftp://ann:@[Params.login]@host"]
    runs = [entry(note=notes[0], before=before), entry(note=notes[1]), entry(note=notes[2], before=before)]
    runs[0]["descriptor"] = {"Parameters": {"login": "ann"}}
    engine.start(*runs, descriptor={"Parameters": {"db_pass": "hunter2", "login": "hunter4"}})
    engine.finish()
    sent = [job.inputs["note"] for job in engine.lab.jobs.dispatched]
    assert sent == ["hunter1 hunter2", "postgres://ann:hunter3@db", "ftp://ann:hunter4@host"]
    assert "[CLI]*** ***" in log_of(engine, 3)
    files = [*(engine.site.folder / "oper").glob("*.*"), *(engine.site.folder / ".hfr" / "runs").rglob("*.log")]
    content = stored_in(redis_url) + b"".join(file.read_bytes() for file in files)
    assert b"postgres://ann:***@db" in content
    assert b"hunter" not in content


def test_an_input_whose_secret_is_missing_is_not_dispatched(make_engine):
    engine = make_engine().start(entry(note="@[Secret.absent]"))
    engine.alert("set HFR_SECRET_ABSENT")
    assert not engine.lab.jobs.dispatched
