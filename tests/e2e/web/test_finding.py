"""The user can find out what happened, and show it to others."""

from playwright.sync_api import expect

from hfr_celery.service.commands import operating
from tests.sites import entry, suites


def test_a_copied_link_and_a_reload_keep_the_filters_the_page_and_the_window(engine, api, page):
    engine.submit(entry(suite=suites(30)), entry("2n-emr", suites(5)))
    page.goto(api.url)
    expect(page.locator(".pager")).to_contain_text("25 of 35")
    page.get_by_label("Node", exact=True).select_option("2n-icx")
    page.get_by_label("State").select_option("queued")
    page.get_by_role("searchbox").fill("csit")
    page.get_by_label("Time shown").select_option("Now ± 1 day")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("30 of 30")

    colleague = page.context.new_page()
    with colleague.expect_request("**/api/timeline?past=86400&ahead=86400"):
        colleague.goto(page.url)
    page.locator("#runs").get_by_role("link", name="#30").click()
    page.reload()
    page.get_by_role("link", name="The board").click()
    for tab in (page, colleague):
        expect(tab.locator(".pager")).to_contain_text("30 of 30")
        expect(tab.get_by_label("Node", exact=True)).to_have_value("2n-icx")
        expect(tab.get_by_label("State")).to_have_value("queued")
        expect(tab.get_by_role("searchbox")).to_have_value("csit")
        expect(tab.get_by_label("Time shown")).to_have_value("86400")

    colleague.goto(f"{api.url}/?node=gone")
    expect(colleague.locator("#runs")).to_contain_text("there is no node 'gone'")
    expect(colleague.locator("#connection")).to_have_text("Live")


def test_runs_are_found_by_number_and_by_having_no_node(engine, api, page):
    engine.site.testcase("case", {"Task": "Run.Message", "Config": {"Severity": "INFO", "Message": "hello"}})
    engine.submit(entry(suite=suites(12)), experiments=[{"name": "desk", "descriptor": {"TestCases": ["case"]}}])
    operating.cancel(engine.context, [2, 13])
    page.goto(api.url)
    numbers = page.locator("#runs tbody td:first-child")
    page.get_by_role("searchbox").fill("#12")
    expect(numbers).to_have_text(["#12"])
    page.locator("#nodes tr", has_text="(no node)").get_by_role("button", name="1").click()
    expect(numbers).to_have_text(["#13"])
    expect(page.get_by_label("Node", exact=True)).to_have_value("(no node)")
