// When the campaign will be done, or all of them together. All times are in the browser's time zone.

import { h } from "./dom.js";
import { counted, moment, nodeName, span } from "./words.js";

const DEADLINE = {
  will_be_met: ["will be met"],
  at_risk: ["is at risk", "Cancel"],
  will_be_missed: ["will be missed", "Fail"],
  was_missed: ["was missed", "Fail"],
};

// A tile's title, figure and details.
export function finish({ campaign, campaigns, now }, forecast) {
  if (campaign.finished_at && campaigns.length < 2) {
    const took = span(campaign.finished_at - campaign.started_at);
    return ["Finished", moment(campaign.finished_at), h("p", {}, `It took ${took}.`)];
  }
  if (!forecast) return ["Expected finish", "…"];
  const { finish_at, deadline, deadline_state, assumptions } = forecast;
  const [fate, colour] = DEADLINE[deadline_state] ?? [];
  return [
    "Expected finish",
    finish_at ? moment(finish_at) : forecast.nodes.length ? "Not known" : "Any moment",
    timing(forecast, now).map((line) => h("p", {}, line)),
    deadline && h("p", { class: colour }, `Deadline ${moment(deadline)}`, fate && ` ${fate}`),
    assumptions.length > 0 &&
      h("details", {},
        h("summary", {}, counted(assumptions.length, "assumption")),
        h("ul", {}, assumptions.map((text) => h("li", {}, text)))),
  ];
}

function timing({ finish_at, earliest, latest, not_before, bottleneck, paused, nodes, summary }, now) {
  if (finish_at) {
    const condition = paused ? `, if ${counted(paused, "paused run")} can start` : "";
    return [
      [`In ${span(finish_at - now)}${condition}. The bottleneck is `, h("strong", {}, nodeName(bottleneck)), "."],
      `Likely ${moment(earliest)} to ${moment(latest)}`,
    ];
  }
  if (!not_before || nodes.some((node) => node.unserved)) return [summary];
  const unknown = nodes.reduce((sum, node) => sum + node.unknown, 0);
  return [`Not before ${moment(not_before)}; there is no duration to go by for ${counted(unknown, "run")}.`];
}
