import csv

from tests.integration.web.findings import play_two_campaigns


def test_two_campaigns_are_judged_compared_excused_and_retried(engine, api):
    play_two_campaigns(engine)
    site = engine.site
    rows = site.json("tests", "--all")
    told = [(row["test"], row["passed"], row["failed"], row["finding"]) for row in rows]
    assert told == [("<b>rate</b>", 0, 2, "fails"), ("flaky", 1, 1, "flaky"), ("link", 2, 0, "passes")]
    changes = {row["test"]: row["change"] for row in site.json("compare", "rc1", "rc2")}
    assert changes == {"<b>rate</b>": "broke", "flaky": "new", "link": "mended", "old": "gone"}
    assert site.hfr("compare", "rc1", "rc2", "--all").stdout.split()[:2] == ["Change", "Node"]
    assert [row["test"] for row in site.json("tests", 1)] == ["link"]  # of rc1, which is not the last
    assert api.get("/api/reports/html?against=rc0").status_code == 404
    assert "Not ready to sign" in site.hfr("report", "--against", "rc1", "--exit-code", code=1).stdout

    site.write("waivers.yaml", [{"test": test, "reason": "r", "ticket": "T-1"} for test in ("*rate*", "flaky", "link")])
    assert "Nothing unexcused is left" in site.hfr("report", "--exit-code").stdout
    listed = site.hfr("tests")
    assert "known, 1 test: T-1" in listed.stdout
    assert "waivers.yaml:7: the waiver T-1 (test link) matches no failure" in listed.stderr

    sheet = list(csv.DictReader(api.get("/api/reports/csv?campaign=rc1").text.splitlines()))
    assert [(row["Total"], row["Failed tests"], row["branch"]) for row in sheet] == [("3", "link", "rls2602")] * 2
    (line,) = api.read("/api/tests/matrix")["lines"]
    assert [(cell["results"], cell["tests"], cell["excused"]) for cell in line["cells"]] == [(2, {"passes": 1}, 2)]
    link = api.read("/api/tests/outcomes", job=rows[0]["job"], node="2n-icx", test="link")
    assert [(past["campaign"], past["finding"]) for past in link["history"]] == [("rc2", "passes"), ("rc1", "fails")]
    assert api.get("/api/tests/outcomes?job=a&node=b&test=c").status_code == 404

    assert site.json("retry", "--test", "fla*", "--yes")["runs"] == rows[1]["failed_runs"]
