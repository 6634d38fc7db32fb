from playwright.sync_api import expect

from tests.integration.web.findings import play_two_campaigns


def test_the_matrix_leads_to_a_tests_repeats_and_history(engine, api, page):
    play_two_campaigns(engine)
    page.goto(api.url)
    page.get_by_role("link", name="Results").click()
    page.get_by_role("link", name="1 fail").click()
    results = page.locator("#results")
    expect(results.locator(".mark.Fail")).to_have_count(3)
    page.get_by_role("link", name="<b>rate</b>").click()
    expect(results.locator("pre")).to_have_text("<img src=x>")
    expect(results.locator(".card", has_text="Over campaigns").locator(".badge")).to_have_text(["fails", "passes"])
    expect(results.locator("b, img")).to_have_count(0)
