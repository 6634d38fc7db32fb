"""What every command does with odd surroundings."""

import os
import signal

from tests.sites import entry


def test_a_closed_pipe_is_not_taken_for_a_bad_verdict(make_site):
    site = make_site()
    site.plan(entry())
    assert site.exit_code_unread("check") == 128 + signal.SIGPIPE


def test_an_argument_that_is_not_text_is_refused(make_site):
    refusal = make_site([]).hfr("submit", "--param", os.fsdecode(b"name=Zo\xeb"), code=2)
    assert "argument 3 is not utf-8 text" in refusal.stderr


def test_an_unknown_option_in_the_redis_url_is_refused(make_site):
    site = make_site([])
    site.variables["HFR_REDIS_URL"] = f"unix://{site.folder}/redis.sock?colour=red"
    assert "HFR_REDIS_URL has an option" in site.hfr("status", code=2).stderr


def test_check_refuses_the_notification_url_that_run_would(make_site):
    site = make_site(notify=["nonsense://x"])
    site.plan(entry())
    assert "notification URL 1" in site.hfr("check", "--offline", code=2).stderr
