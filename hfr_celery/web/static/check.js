// A machine's health check: its line among the machines, and its page.

import { testbedPath } from "./api.js";
import { h } from "./dom.js";
import { failurePart, logPart } from "./logs.js";
import { backLink, badge, changeButton, empty, muted, prose } from "./parts.js";
import { exactMoment, moment } from "./words.js";

const pendingWords = ({ worker, due_at }, now) =>
  worker ? "under way" : due_at > now ? `next at ${moment(due_at)}` : "due";

const resultWords = ({ fault, failures, ended_at }) =>
  `${fault ? "could not run" : failures ? "failed" : "passed"} at ${moment(ended_at)}`;

export function checkLine({ name, has_health_check, last_check, hold }, now) {
  if (!has_health_check) return null;
  const words = [last_check && resultWords(last_check), hold?.check && pendingWords(hold.check, now)];
  return h("div", { class: "small muted" },
    h("a", { href: `#/checks/${encodeURIComponent(name)}` }, "Health check"),
    `: ${words.filter(Boolean).join("; ") || "not yet run"}`);
}

export function checkPage({ testbed, test_cases, result, pending, log, failures }, now) {
  return [
    backLink(),
    h("section", { class: "card padded" },
      h("h2", { class: "run-title" }, `Health check of ${testbed} `, result && badge(result.verdict)),
      h("p", {}, muted("Test case "), test_cases.join(", ") || "none"),
      result && h("p", { title: exactMoment(result.ended_at) },
        `It ${resultWords(result)}.`, result.keeps_out && " The machine stays out until it passes or is released."),
      result?.fault && h("p", {}, prose(result.fault)),
      pending && h("p", {}, `Check: ${pendingWords(pending, now)}.`),
      h("div", { class: "buttons" }, changeButton("Check now", "checkHealth", { testbed })),
      failures.map(failurePart),
      log.length ? logPart(log, `${testbedPath(testbed)}/check/log`) : empty("There is no log.")),
  ];
}
