import pytest
from playwright.sync_api import expect

from tests.e2e.web.test_board import give_token, press
from tests.integration.campaigns.conftest import make_engine
from tests.integration.campaigns.test_steps_in_campaigns import experiment, shell
from tests.integration.web.serving import TOKEN, serving

__all__ = ["make_engine"]


@pytest.fixture
def engine(make_engine):
    engine = make_engine(health_checks={"2n-icx": "case"}, settle_time=600)
    failing = shell(r"printf '\033[31m<b>loose</b> cable\033[0m\n'; exit 3") | {"Label": "link"}
    engine.site.testcase("case", {"Task": "Flow.Sequence", "Children": [failing, shell("seq 300")]})
    return engine


def expect_the_failure_and_the_whole_log(page):
    expect(page.get_by_text("Task_1.link", exact=True).last).to_be_visible()
    expect(page.locator("pre").first).to_contain_text("[CLI]<b>loose</b> cable\n")
    with page.expect_download() as download:
        press(page, "Download the whole log")
    assert "loose</b> cable\n" in download.value.path().read_text()


def test_a_failed_step_is_on_the_pages_of_a_run_and_of_a_health_check(engine, page):
    engine.start(experiments=[experiment(node=None)]).reaches("finished")
    with serving(engine.context) as api:
        page.goto(f"{api.url}/#/runs/1")
        expect_the_failure_and_the_whole_log(page)

        page.goto(api.url)
        page.get_by_role("link", name="Health check").click()
        press(page, "Check now")
        give_token(page, TOKEN)
        expect(page.get_by_text("The machine stays out until it passes")).to_be_visible()
        expect_the_failure_and_the_whole_log(page)
