"""How the page shows times, in a browser that is not in the server's time zone."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.sites import entry

HOUR, ZONE = 3600, "Europe/Bratislava"
NOW = datetime(2027, 3, 29, 12, tzinfo=ZoneInfo(ZONE)).timestamp()  # the day after the clocks go forward


@pytest.fixture
def draw(browser, api):
    """The timeline's answer is given, since its runs would take days."""
    with browser.new_context(timezone_id=ZONE, has_touch=True) as context:

        def draw(hours, *stretches):
            start, end = NOW - hours * HOUR, NOW + hours * HOUR
            lanes = [{"machine": "m", "testbeds": ["tb"], "stretches": stretches}]
            page = context.new_page()
            page.route(
                "**/api/timeline*",
                lambda route: route.fulfill(json={"start": start, "now": NOW, "end": end, "lanes": lanes}),
            )
            page.goto(api.url)
            expect(page.locator("#timeline .lanes")).to_be_visible()
            return page

        yield draw


def test_a_bar_tells_its_whole_time_to_a_mouse_and_to_a_finger(draw):
    run = {"use": "ours", "start": NOW - HOUR, "end": NOW, "whole_start": NOW - 14 * HOUR, "run": 7, "label": "perf"}
    page = draw(1, run, {"use": "held", "start": NOW, "end": NOW + HOUR, "is_open_ended": True})
    expect(page.locator("#timeline title")).to_contain_text(["22:00:00, for 14 h 0 min", "until somebody ends it"])
    expect(page.locator("#timeline rect.running")).to_have_count(0)
    assert page.locator("#timeline [data-machine]").bounding_box()["height"] >= 32
    page.locator("#timeline rect.NotSet").tap()
    expect(page.locator("#timeline .caption")).to_contain_text("#7 perf · no verdict")
    assert "runs" not in page.url
    page.get_by_role("link", name="Open the run").tap()
    page.wait_for_url("**#/runs/7")


def test_a_click_on_a_bar_opens_its_run(draw):
    page = draw(1, {"use": "ours", "start": NOW - HOUR, "end": NOW, "run": 7, "is_under_way": True})
    page.locator("#timeline rect.running").click()
    page.wait_for_url("**#/runs/7")


def test_day_ticks_stay_at_midnight_when_the_clocks_change(draw):
    ticks = draw(72).locator("#timeline .axis").last.locator("text")
    expect(ticks).to_contain_text(["27 Mar", "28 Mar", "29 Mar", "30 Mar", "31 Mar", "1 Apr"])
    places = [float(tick.get_attribute("x").rstrip("%")) * 1.44 for tick in ticks.all()]
    assert [round(later - earlier) for earlier, later in pairwise(places[:5])] == [24, 23, 24, 24]


def test_the_window_survives_a_reload(draw):
    page = draw(1)
    page.get_by_label("Time shown").select_option("3600")
    with page.expect_request("**/api/timeline?past=3600*"):
        page.goto(page.url)
    expect(page.get_by_label("Time shown")).to_have_value("3600")


def test_a_deadline_that_has_passed_was_missed_and_has_one_time_on_the_page(engine, draw):
    engine.start(entry(estimate=60), deadline="2020-01-01 12:00+00:00")
    page = draw(1)
    expect(page.locator("#summary")).to_contain_text("13:00 was missed")
    expect(page.locator("#summary")).to_contain_text("Likely ")
    expect(page.locator("#alerts")).to_contain_text("was missed")
    expect(page.locator("#alerts")).not_to_contain_text("2020")
