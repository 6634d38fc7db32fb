"""An action applies once, to what the user saw."""

import pytest
from playwright.sync_api import expect

from hfr_celery.service.commands import operating, pausing
from tests.integration.web.serving import TOKEN
from tests.sites import entry, suites
from tests.waiting import wait_until


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_tab(page, url):
    page.add_init_script(f"sessionStorage.setItem('hfr-token', '{TOKEN}')")
    page.goto(url)
    return page


def double_click(page, name, done):
    """The second click comes once the first has worked, and lands on whatever is there by then."""
    button(page, name).click(trial=True)
    box = button(page, name).bounding_box()
    page.mouse.move(box["x"] + box["width"] - 8, box["y"] + 8)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(done).to_be_visible()
    expect(page.locator("[aria-disabled=true]")).to_have_count(0)
    expect(page.locator("#notice p")).to_have_class("Pass")


def test_a_double_click_makes_one_change(engine, api, page):
    engine.submit(entry(suite=suites(2)))
    operating.cancel(engine.context, [2])
    changes = []
    page.on("request", lambda request: request.method == "GET" or changes.append(request.url))
    open_tab(page, f"{api.url}/#/runs/1")
    double_click(page, "Pause dispatch", button(page, "Resume"))
    double_click(page, "Pause run", button(page, "Resume run"))
    double_click(page, "Priority 2", page.locator("[aria-pressed=true]", has_text="2"))
    page.goto(f"{api.url}/#/runs/2")
    double_click(page, "Retry", button(page, "Cancel"))
    expect(page.locator("dialog[open]")).to_have_count(0)
    assert len(changes) == 4
    assert list(engine.store.control.conditions().blocks) == ["pause"]
    assert (engine.run(1).paused, engine.run(1).prio, engine.run(2).state) == (True, 2, "queued")


@pytest.fixture
def tabs(api, page):
    """Opens run 1 in two tabs, each with its cancel waiting to be confirmed."""

    def open_both():
        both = [open_tab(tab, f"{api.url}/#/runs/1") for tab in (page, page.context.new_page())]
        for tab in both:
            button(tab, "Cancel").click()
        return both

    return open_both


def test_a_cancel_from_a_second_tab_spares_the_re_run(engine, tabs):
    engine.start(entry()).landed()
    first, second = tabs()
    first.get_by_label("Run it again afterwards").check()
    button(first, "Yes, cancel it").click()
    engine.landed(1)
    button(second, "Yes, cancel it").click()
    expect(second.locator("#notice")).to_contain_text("Nothing was changed: run 1 has changed since you looked")
    assert engine.run().current.stop is None


def test_a_cancel_from_a_second_tab_spares_the_cleanup_which_takes_a_choice_of_its_own(engine, api, tabs):
    def shell(command, **more):
        return {"Task": "Run.CliExecute", "Config": {"Parameters": command, "CWD": str(engine.site.folder), **more}}

    engine.site.testcase("case", shell("touch began; sleep 600"), shell("touch cleaning; sleep 600", NoStop=True))
    engine.start(experiments=[{"name": "soak", "node": "2n-emr", "descriptor": {"TestCases": ["case"]}}])
    wait_until((engine.site.folder / "began").exists)
    first, second = tabs()
    button(first, "Yes, cancel it").click()
    wait_until((engine.site.folder / "cleaning").exists)
    button(second, "Yes, cancel it").click()
    expect(second.locator("#notice")).to_contain_text("run 1 is already being cancelled")
    expect(second.locator(".run-title .badge")).to_have_text("cancelling")
    assert api.change("/api/runs/1/cancel").status_code == 200
    assert engine.run().current.stages["experiment"].cancels == 1
    button(second, "Stop its clean-up").click()
    button(second, "Yes, stop it").click()
    expect(second.locator(".run-title .badge")).to_have_text("Cancel")


def test_each_pause_is_ended_by_itself_and_a_queued_run_is_offered_no_re_run(engine, api, page):
    engine.submit(entry(suite=suites(2)))
    pausing.pause(engine.context)
    pausing.pause(engine.context, ["2n-icx"])
    operating.set_paused(engine.context, [1], paused=True)
    open_tab(page, f"{api.url}/#/runs/1")
    button(page, "Resume").click()
    expect(page.locator("#notice")).to_have_text(
        "Resumed dispatch on all nodes. Still paused: dispatch on 2n-icx, 1 run."
    )
    page.locator("#alerts summary").click()
    page.locator("#alerts li", has_text="paused 2n-icx").get_by_role("button").click()
    expect(page.locator("#notice")).to_have_text("Resumed dispatch on 2n-icx. Still paused: 1 run.")
    button(page, "Cancel").click()
    expect(button(page, "Yes, cancel it")).to_be_visible()
    expect(page.get_by_label("Run it again afterwards")).to_be_hidden()
