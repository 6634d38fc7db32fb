// Each machine, with who has it and since when.

import { checkLine } from "./check.js";
import { h } from "./dom.js";
import { badge, changeButton, empty, muted, prose, runLink, table } from "./parts.js";
import { exactMoment, moment, span } from "./words.js";

// Each machine is the list of its testbeds, which all stand alike.
export const machinesOf = (testbeds) => [...Map.groupBy(testbeds, (testbed) => testbed.machine).values()];

export function standing({ status, hold, is_held, is_leftover, run }) {
  if (hold && (status === "unreachable" || hold.lent_at)) return { kind: "held", word: "held" };
  if (status === "unreachable") return { kind: "Fail", word: status };
  if (status === "available") return { kind: "Pass", word: status };
  if (status === "pre-reserved") return { kind: "started", word: status };
  if (is_held) return { kind: "held", word: "held" };
  if (is_leftover) return { kind: "Cancel", word: "left over" };
  return run ? { kind: "running", word: "ours" } : { kind: "others", word: "somebody else's" };
}

export function machineTable({ testbeds, now }) {
  if (!testbeds.length) return empty("No testbeds are known yet.");
  const names = (machine) =>
    machine.map(({ name, retired }) => h("div", { title: machine[0].machine }, name, retired && muted(" (removed)")));
  const since = ([{ since }]) => since && h("span", { title: `Since ${exactMoment(since)}` }, span(now - since));
  return table(
    [
      ["Testbed", names, "tight"],
      ["Who has it", ([testbed]) => [holder(testbed), checkLine(testbed, now)], "stretch"],
      ["For", since, "number"],
      [h("span", { class: "unseen" }, "Hold"), ([testbed]) => holdButton(testbed), "number"],
    ],
    machinesOf(testbeds),
  );
}

function holder(testbed) {
  const { kind, word } = standing(testbed);
  const { hold, waiting_holds, problem, run } = testbed;
  const other = [testbed.holder || "no name given", testbed.github_id].filter(Boolean).join("-");
  const who = run ? runLink(run, `#${run} ${testbed.holder}`) : kind === "others" && other;
  const lastSeen = problem && who && muted("last seen with ");
  return [
    h("div", { class: "holder" }, badge(kind, word), who && h("span", { class: "cut", title: other }, lastSeen, who)),
    problem && h("div", { class: "small muted" }, prose(problem)),
    hold && holdLine(hold, testbed.name),
    ...waiting_holds.map((waiting) => holdLine(waiting, waiting.node || testbed.name)),
  ];
}

function holdLine({ reason, by, node, start, until, seconds, since, granted_at, lent_at, is_automatic }, target) {
  const words = [
    granted_at ? lent_at && "lent for a job" : `to be held${node === target ? ` on any machine of ${node}` : ""}`,
    by && !is_automatic && `by ${by}`,
    !granted_at && start && `from ${moment(start)}`,
    until ? `until ${moment(until)}` : seconds && `for ${span(seconds)}`,
  ];
  const style = { class: "link", "aria-label": `End hold ${target}` };
  const end = changeButton("End hold", "endHold", { testbed: target, since, key: since }, style);
  return h("div", { class: "small muted" }, prose([reason, ...words].filter(Boolean).join(", ")), " ", end);
}

const holdButton = ({ name, node }) =>
  changeButton("Hold", "hold", { testbed: name, node }, { class: "link", "aria-label": `Hold ${name}` });
