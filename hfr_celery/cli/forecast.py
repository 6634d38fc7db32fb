"""`hfr forecast`."""

from collections.abc import Sequence

import click

from hfr_celery import wording
from hfr_celery.cli import options
from hfr_celery.cli.output import print_json, print_lines, say, table
from hfr_celery.core.forecast.summary import CampaignForecast, DeadlineState, NodeForecast
from hfr_celery.core.phrases import counted, node_name, span

_DEADLINE_WORDS = {
    DeadlineState.UNKNOWN: "cannot be judged yet",
    DeadlineState.WILL_BE_MET: "will be met",
    DeadlineState.AT_RISK: "is at risk: it is after the expected finish, but within the range",
    DeadlineState.WILL_BE_MISSED: "will be missed",
    DeadlineState.WAS_MET: "was met",
    DeadlineState.WAS_MISSED: "was missed",
}


@click.command()
@click.option("--without", multiple=True, metavar="TESTBED", help="What if this testbed's machine is lost?")
@click.option("--add", multiple=True, metavar="NODE", help="What if this node gets one more machine?")
@click.option(
    "--drop-prio", multiple=True, type=options.PRIO, metavar="PRIO", help="What if its queued runs are dropped?"
)
@options.campaign
@options.as_json
def forecast_command(
    without: Sequence[str], add: Sequence[str], drop_prio: Sequence[int], campaign: str | None, as_json: bool
) -> None:
    """Say when the campaign will finish, and what holds it up.

    It plays the remaining runs through the scheduler, with durations from earlier runs of the same jobs or from
    params.estimate. The real finish lies in the range about nine times out of ten. The what-ifs can be repeated and
    combined, and change nothing.

    \b
    Examples:
      hfr forecast
      hfr forecast --without lf_2n_icx_testbed212 --drop-prio 9
    """
    from hfr_celery.core.forecast.facts import WhatIf
    from hfr_celery.local.access import open_context
    from hfr_celery.service.queries import forecasting
    from hfr_celery.service.queries.campaigns import read_campaigns

    what_if = WhatIf(without, add, drop_prio)
    with open_context() as context:
        campaigns = [reader.campaign for reader in read_campaigns(context, campaign)]
        booked = forecasting.forecast(context.store, what_if)
        forecast, each = booked.of(campaigns), {one.name: booked.of([one]) for one in campaigns}
        as_it_is = forecasting.forecast(context.store).of(campaigns) if without or add or drop_prio else None
    if as_json:
        answers = {"campaigns": {name: forecasting.answer(own) for name, own in each.items()}}
        print_json(
            forecasting.answer(forecast) | answers | ({"as_it_is": forecasting.answer(as_it_is)} if as_it_is else {})
        )
        return
    if forecast.nodes:
        rows = ((node_name(node.node), node.remaining, _finish(node, forecast)) for node in forecast.nodes)
        print_lines([*table(("Node", "Runs left", "Finish"), rows), ""])
    say(wording.forecast(forecast))
    if as_it_is and as_it_is.not_before and forecast.not_before and not any(node.unserved for node in forecast.nodes):
        say(_difference(forecast.not_before - as_it_is.not_before))
    if forecast.deadline:
        say(f"The {_deadline(forecast)}.")
    for name, own in each.items() if len(each) > 1 else ():
        say(f"{name}: {wording.forecast(own)}" + (f" Its {_deadline(own)}." if own.deadline else ""))
    for assumption in forecast.assumptions:
        say(f"Assuming that {assumption}.")


def _difference(seconds: float) -> str:
    if not round(seconds):
        return "That is the same as things stand."
    return f"That is {span(abs(seconds))} {'later' if seconds > 0 else 'sooner'} than as things stand."


def _deadline(forecast: CampaignForecast) -> str:
    words = _DEADLINE_WORDS[forecast.deadline_state or DeadlineState.UNKNOWN]
    return f"deadline, {wording.moment(forecast.deadline or 0)}, {words}"


def _finish(node: NodeForecast, forecast: CampaignForecast) -> str:
    if node.unserved:
        return f"never: it {'waits for a failed gate' if forecast.failed_gates else wording.why_unserved(node)}"
    if node.not_before is None:
        return "unknown: no durations yet"
    when = f"{wording.moment(node.not_before)} (in {span(node.not_before - forecast.made_at)}"
    if node.earliest is None or node.latest is None:
        return f"not before {when}); no duration for {counted(node.unknown, 'run')}"
    return f"{when}; {wording.likely(node.earliest, node.latest, forecast.made_at)})"
