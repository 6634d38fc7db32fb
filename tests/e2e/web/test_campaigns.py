from playwright.sync_api import expect

from hfr_celery.simulator import Fate
from tests.sites import entry, suites
from tests.waiting import wait_until


def test_the_board_shows_campaigns_side_by_side_and_any_kept_one(engine, api, page):
    engine.lab.jobs.script(Fate.FAILS)
    engine.start(entry(suite="#old"), campaign="old").finish()
    engine.submit(entry(suite=suites(2)), campaign="one")
    engine.submit(entry(suite=suites(3)), campaign="two")
    wait_until(lambda: not engine.store.campaigns.get("old"))
    page.goto(api.url)
    summary, rows = page.locator("#summary"), page.locator("#runs tbody tr")
    expect(rows.locator("td:nth-child(2)")).to_have_count(5)
    assert sorted(rows.locator("td:nth-child(2)").all_inner_texts()) == ["one"] * 2 + ["two"] * 3
    assert "with the list at the top of the board" in api.get("/api/reports/html").text
    summary.get_by_role("link", name="two").click()
    expect(rows).to_have_count(3)
    page.get_by_label("Campaign", exact=True).select_option("old")
    expect(summary).to_contain_text("1 of 1 run finished")
    expect(page.locator("#timeline rect.Fail")).to_have_count(1)
    rows.get_by_role("link", name="#1").click()
    expect(page.locator("#run")).to_contain_text("Attempt 1 Fail")
    assert api.get("/api/status", params={"campaign": "typo"}).status_code == 404
    assert api.change("/api/campaigns/one", "DELETE").status_code == 422
    assert api.change("/api/campaigns/old", "DELETE").status_code == 204
    assert [campaign["name"] for campaign in api.read("/api/campaigns")] == ["one", "two"]
