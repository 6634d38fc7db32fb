// Progress and verdicts for each node.

import { h } from "./dom.js";
import { button, empty, FAILED, failures, muted, progressBar, prose, table } from "./parts.js";
import { moment, nodeName, number, span } from "./words.js";

export function nodeTable({ nodes, now }, forecast) {
  if (!nodes.length) return empty("No runs yet.");
  const name = ({ node }) => button(nodeName(node), "filter", { node: nodeName(node) }, { class: "link" });
  const progress = ({ progress, waiting_for }) => [
    progressBar(progress),
    waiting_for && h("div", { class: "muted small" }, "Waits for ", prose(waiting_for)),
  ];
  const failed = ({ node, progress }) =>
    failures(progress)
      ? button(number(failures(progress)), "filter", { node: nodeName(node), verdict: FAILED }, { class: "link Fail" })
      : muted("0");
  return table(
    [
      ["Node", name, "tight"],
      ["Progress", progress, "stretch"],
      ["Done", ({ progress }) => [number(progress.states.finished), muted(` / ${number(progress.total)}`)], "number"],
      ["Failed", failed, "number failed"],
      ["Time left", (node) => timeLeft(node, forecast, now), "number"],
    ],
    nodes,
  );
}

function timeLeft({ node, progress }, forecast, now) {
  if (progress.states.finished === progress.total) return muted("done");
  const expected = forecast?.nodes.find((candidate) => candidate.node === node);
  if (expected?.unserved) return h("span", { class: "Fail" }, "cannot finish");
  if (!expected?.not_before) return muted("unknown");
  const text = `${expected.finish_at ? "" : "≥ "}${span(expected.not_before - now)}`;
  return h(node === forecast.bottleneck ? "strong" : "span", { title: moment(expected.not_before) }, text);
}
