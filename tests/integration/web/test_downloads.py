from xml.etree import ElementTree

from hfr_celery.core.forecast.usage import Use
from hfr_celery.service.commands import holding
from hfr_celery.service.queries.campaigns import read_campaign
from hfr_celery.service.queries.report import report
from tests.sites import entry
from tests.waiting import wait_until


def test_downloads_equal_the_exports_and_the_commands_report(engine, api):
    engine.start(entry("2n-emr", ["#a", "#b"]))
    engine.landed().finish("cancelled")
    engine.landed(1).finish("success")
    failed = engine.landed(2)
    failed.finish("failure")
    engine.finish()
    for file in ("data.json", "data.csv", "testbeds.csv"):
        answer = api.get(f"/api/exports/{file}")
        assert answer.content == (engine.site.folder / "oper" / file).read_bytes()
        assert answer.headers["Content-Disposition"] == f'attachment; filename="{file}"'
    assert api.get("/api/exports/app_conf.yaml").status_code == 422

    markdown = engine.site.hfr("report").stdout
    assert api.get("/api/reports/markdown").text == markdown
    assert "Verdict: Fail. 2 runs" in markdown
    assert f"/{failed.id})" in markdown
    assert f"{engine.job().hfr_id} (Cancel)" in markdown
    assert engine.site.hfr("report", "--format", "junit", "--output", "results.xml").stdout == ""
    junit = ElementTree.parse(engine.site.folder / "results.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == ("2", "1")


def test_the_report_tells_who_had_each_machine(engine):
    def uses():
        machines = report(engine.context, read_campaign(engine.context, None)).machines
        return {machine.testbeds[0][-3:]: machine.seconds.keys() - {Use.UNWATCHED} for machine in machines}

    engine.lab.machines[0].reserve("alice")
    engine.start(entry("2n-emr"))
    engine.reaches("running")
    holding.hold(engine.context, "lf_2n_icx_testbed002", "cabling")
    wait_until(lambda: Use.HELD in uses()["002"])
    engine.lab.machines[0].go_down()
    wait_until(lambda: uses()["001"] == {Use.OTHERS, Use.UNREACHABLE})
    assert uses()["003"] - {Use.UNREACHABLE} == {Use.OURS}
