"""Workflows and repositories that are not shaped like CSIT's."""

import pytest

from hfr_celery.service.queries.campaigns import read_campaign
from hfr_celery.service.queries.details import details
from hfr_celery.service.queries.report import report
from hfr_celery.simulator import Input, Workflow
from tests.sites import entry


@pytest.mark.parametrize("readable", [True, False])
def test_without_a_master_the_default_branch_is_used(make_engine, readable):
    engine = make_engine(lab={"workflows": [Workflow(refs=("main",), readable=readable)]})
    assert engine.start(entry()).finish()[0].verdict == "Pass"
    assert [job.ref for job in engine.lab.jobs] == ["main"]
    assert details(engine.context, engine.run()).run.ref == "main"
    assert [run.view.ref for run in report(engine.context, read_campaign(engine.context, None)).runs] == ["main"]


def test_a_boolean_is_sent_in_lower_case_and_a_node_beside_the_inputs_not_at_all(make_engine):
    workflow = Workflow(inputs={"flash": Input(type="boolean"), "note": Input()})
    engine = make_engine([], lab={"workflows": [workflow]}, slots={"cloud": 1})
    runs = [{"node": "cloud", "inputs": {"flash": "True", "note": "True @{ExecutionId}"}}]
    (run,) = engine.start(workflows={"perf": {"runs": runs, "parameters": {"name": "on-{node}"}}}).finish()
    sent = engine.job().inputs
    assert (run.verdict, run.name) == ("Pass", "on-cloud")
    assert (sent["flash"], sent["note"][:4], "node" in sent) == ("true", "True", False)
