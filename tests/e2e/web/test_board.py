from datetime import timedelta

from playwright.sync_api import expect

from hfr_celery import wording
from hfr_celery.service.commands import holding, operating, pausing
from hfr_celery.simulator import Fate
from tests.e2e.service.clients import get
from tests.integration.web.serving import TOKEN, serving
from tests.sites import entry, free_ports, suites
from tests.waiting import wait_until

MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b>'


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def give_token(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def test_the_page_follows_a_campaign_to_its_end(make_site, page):
    site, (port,) = make_site(lab={"fate": Fate.HELD}, require_results=False), free_ports(1)
    site.plan(entry(suite=suites(2), estimate=60))
    hfr = site.start("run", "--port", port)
    wait_until(lambda: get(port, "/"))
    page.goto(f"http://127.0.0.1:{port}/")
    summary, machines = page.locator("#summary"), page.locator("#machines")
    expect(machines).to_contain_text("ours#1 csit-vpp")
    expect(summary).to_contain_text("0 of 2 runs finished")
    expect(summary).to_contain_text("The bottleneck is 2n-icx")

    wait_until(lambda: "running" in site.states())  # a job that was never seen on a machine draws no bar
    site.lab.jobs.dispatched[0].finish("failure")
    expect(machines).to_contain_text("ours#2 csit-vpp")
    expect(summary).to_contain_text("1 of 2 runs finished")
    expect(page.locator("#timeline rect.Fail")).to_have_count(1)
    press(page, "Show what failed")
    expect(page.locator("#runs tbody tr")).to_contain_text(["Fail"])
    expect(page.locator("#runs tbody tr")).to_have_count(1)

    page.route("**/api/**", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("This page is stale")
    page.unroute("**/api/**")
    expect(page.locator("#connection")).to_have_text("Live")

    wait_until(lambda: site.states() == ["finished", "running"])
    site.lab.jobs.dispatched[1].finish("success")
    assert hfr.wait() == 1
    expect(page.get_by_role("alert")).to_contain_text("The campaign has finished, and HFR has stopped")
    expect(summary).to_contain_text("2 of 2 runs finished")


def test_a_cancel_fails_without_the_token_and_works_with_it(engine, api, page):
    job = engine.start(entry()).landed()
    page.goto(f"{api.url}/#/runs/1")
    press(page, "Cancel")
    press(page, "Yes, cancel it")
    give_token(page, "wrong")
    expect(page.get_by_text("That token is wrong.")).to_be_visible()
    press(page, "Close")
    expect(page.locator("#notice")).to_contain_text("Nothing was changed")
    assert engine.run().current.stop is None

    press(page, "Cancel")
    press(page, "Yes, cancel it")
    give_token(page, TOKEN)
    expect(page.locator(".run-title .badge")).to_have_text("Cancel")
    assert job.conclusion == "cancelled"


def test_names_with_html_show_as_text(engine, api, page):
    engine.site.testcase("case", {"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": MARKUP}})
    engine.lab.machines[0].reserve("<i>alice")
    engine.start(experiments=[{"name": MARKUP, "node": "2n-emr", "descriptor": {"TestCases": ["case"]}}]).finish()
    holding.hold(engine.context, "lf_2n_icx_testbed002", MARKUP)
    page.goto(api.url)
    expect(page.locator("#machines")).to_contain_text(MARKUP)
    expect(page.locator("#machines")).to_contain_text("<i>alice")
    page.locator("#runs").get_by_role("link", name=MARKUP).click()
    expect(page.locator(".run-title")).to_contain_text(MARKUP)
    expect(page.locator("pre")).to_contain_text(MARKUP)
    expect(page.locator("main").locator("img, b, i")).to_have_count(0)


def test_the_keyboard_alone_finds_a_run_and_comes_back(engine, api, page):
    def tab_to(target):
        expect(target).to_be_visible()
        wait_until(lambda: page.keyboard.press("Tab") or target.evaluate("it => it === document.activeElement"))

    engine.submit(entry(suite=[*suites(30), "#needle"]))
    page.goto(api.url)
    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type("needle")
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    tab_to(page.locator("#runs tbody").get_by_role("link").first)
    page.keyboard.press("Enter")
    expect(page.locator(".run-title")).to_contain_text("#31")
    tab_to(page.get_by_role("link", name="The board"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Runs")).to_be_focused()


def test_on_a_phone_what_needs_a_person_comes_first_and_nothing_sticks_out(engine, api, page):
    engine.start(entry(suite=suites(3), estimate=60)).reaches("running")
    pausing.pause(engine.context)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(api.url)
    alert = page.locator("#alerts li").first
    expect(alert).to_contain_text("Needs youdispatch is paused", ignore_case=True)
    assert alert.bounding_box()["y"] < page.locator("#summary").bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#nodes").get_by_text("Waits for the pause to end")).to_be_visible()
    hold = page.locator("[data-action=hold]").first.bounding_box()
    assert min(hold["width"], hold["height"]) >= 44


def test_a_refresh_leaves_open_what_the_reader_has_opened(engine, api, page):
    engine.submit(entry(suite=suites(2), estimate=60))
    pausing.pause(engine.context)
    engine.start().testbed()
    page.goto(api.url)
    page.get_by_text("1 assumption").click()
    operating.cancel(engine.context, [1])
    expect(page.locator("#summary")).to_contain_text("1 of 2 runs finished")
    expect(page.get_by_text("the pause in dispatching ends at once")).to_be_visible()


def test_where_reading_needs_the_token_the_page_asks_for_it_and_downloads_with_it(engine, page):
    engine.submit(entry())
    with serving(engine.context, on_loopback=False) as api:
        page.goto(api.url)
        give_token(page, "wrong")
        expect(page.locator("#token-wrong")).to_be_visible()
        give_token(page, TOKEN)
        expect(page.locator("#summary")).to_contain_text("0 of 1 run finished")
        page.get_by_text("Download").click()
        with page.expect_download() as download:
            press(page, "Runs (CSV)")
        assert download.value.suggested_filename == "data.csv"
        assert download.value.path().read_text().startswith("DUT,Node,")


def test_the_dialog_holds_any_machine_of_a_node_now_or_one_machine_later(engine, api, page):
    engine.start().testbed()
    page.goto(api.url)
    machines = page.locator("#machines")
    press(page, "Hold lf_2n_icx_testbed001")
    page.get_by_label("Reason").fill("cabling")
    page.get_by_label("Your name").fill("alice")
    page.get_by_label("Any machine").check()
    press(page, "Hold it")
    give_token(page, TOKEN)
    expect(machines).to_contain_text("cabling, by alice")

    press(page, "Hold lf_2n_icx_testbed001")
    page.get_by_label("Reason").fill("demo")
    page.get_by_label("Hours").fill("2")
    page.get_by_label("Not before").fill(
        f"{wording.local(engine.store.control.now()) + timedelta(days=3):%Y-%m-%d}T09:00"
    )
    press(page, "Hold it")
    expect(machines).to_contain_text("demo, to be held, from")
    (waiting,) = engine.store.orders.all_holds().waiting
    assert (waiting.hold.seconds, wording.local(waiting.hold.start).hour) == (7200, 9)
    machines.locator(".small", has_text="demo").get_by_role("button").click()
    expect(machines).not_to_contain_text("demo")
    assert [hold.node for hold in engine.store.orders.holds().values()] == ["2n-icx"]
