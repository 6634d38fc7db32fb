// The top of the page: how far it is, when it will be done, what holds it up, and what failed.

import { campaignLink } from "./campaigns.js";
import { h } from "./dom.js";
import { finish } from "./finish.js";
import { machinesOf, standing } from "./machines.js";
import { badge, button, FAILED, failures, muted, progressBar, prose, tile } from "./parts.js";
import { counted, moment, number } from "./words.js";

export function summary(status, forecast) {
  if (!status.campaign) {
    return [tile("Campaign", "None yet", h("p", {}, prose("`hfr submit PLAN` starts one."))), labTile(status)];
  }
  const finishTile = tile(...finish(status, forecast));
  if (status.campaigns.length > 1) return [...status.campaigns.map(campaignTile), finishTile, labTile(status)];
  return [progressTile(status), finishTile, verdictTile(status), labTile(status)];
}

const finishedOf = ({ states, total }) => [number(states.finished), muted(` of ${counted(total, "run")} finished`)];

function progressTile({ progress, campaign }) {
  const { started, running, queued } = progress.states;
  return tile(
    "Progress",
    finishedOf(progress),
    progressBar(progress),
    h("p", {}, `${number(started + running)} under way · ${number(queued)} queued`),
    h("p", {}, `${campaign.name} began ${moment(campaign.started_at)}`),
  );
}

// Where several are under way, each has a verdict and a deadline of its own.
const campaignTile = ({ name, progress, verdict, deadline }) =>
  tile(
    campaignLink(name),
    finishedOf(progress),
    progressBar(progress),
    h("p", {}, "So far: ", badge(verdict, verdict === "NotSet" ? "no verdict" : verdict)),
    deadline && h("p", {}, `Deadline ${moment(deadline)}`),
  );

function verdictTile({ progress, verdict, finished }) {
  const bad = failures(progress);
  const counts = Object.entries(progress.verdicts).map(([kind, count]) => badge(kind, `${number(count)} ${kind}`));
  return tile(
    finished ? "Verdict" : "Verdict so far",
    h("span", { class: verdict }, verdict === "NotSet" ? "None" : verdict),
    h("p", { class: "badges" }, counts),
    bad > 0 && h("p", {}, button("Show what failed", "filter", { verdict: FAILED }, { class: "link" })),
  );
}

function labTile({ testbeds }) {
  const machines = machinesOf(testbeds);
  const groups = Map.groupBy(machines.map(([testbed]) => standing(testbed)), ({ word }) => word);
  const inSteadyOrder = [...groups].sort(([one], [other]) => one.localeCompare(other));
  const counts = inSteadyOrder.map(([word, group]) => badge(group[0].kind, `${group.length} ${word}`));
  const ours = machines.filter(([testbed]) => ["running", "started"].includes(standing(testbed).kind));
  return tile(
    "Lab",
    [number(ours.length), muted(` of ${counted(machines.length, "machine")} on our runs`)],
    h("p", { class: "badges" }, counts),
  );
}
