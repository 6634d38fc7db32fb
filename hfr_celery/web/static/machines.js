// Each machine, with who has it and since when.

import { h } from "./dom.js";
import { badge, button, empty, muted, prose, runLink, table } from "./parts.js";
import { exactMoment, moment, span } from "./words.js";

// Each machine is the list of its testbeds, which all stand alike.
export const machinesOf = (testbeds) => [...Map.groupBy(testbeds, (testbed) => testbed.machine).values()];

export function standing({ status, is_held, is_leftover, run }) {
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
      ["Who has it", ([testbed]) => holder(testbed), "stretch"],
      ["For", since, "number"],
      [h("span", { class: "unseen" }, "Hold"), ([testbed]) => holdButton(testbed), "number"],
    ],
    machinesOf(testbeds),
  );
}

function holder(testbed) {
  const { kind, word } = standing(testbed);
  const { hold, is_held, problem, run } = testbed;
  const other = [testbed.holder || "no name given", testbed.github_id].filter(Boolean).join("-");
  const who = run ? runLink(run, `#${run} ${testbed.holder}`) : kind === "others" && other;
  const lastSeen = problem && who && muted("last seen with ");
  const until = hold?.until ? `, until ${moment(hold.until)}` : "";
  const holdText = hold && `${is_held ? "" : "To be held: "}${hold.reason}${until}`;
  return [
    h("div", { class: "holder" }, badge(kind, word), who && h("span", { class: "cut", title: other }, lastSeen, who)),
    problem && h("div", { class: "small muted" }, prose(problem)),
    hold && h("div", { class: "small muted" }, holdText),
  ];
}

function holdButton({ name, hold }) {
  const [text, action] = hold ? ["End hold", "endHold"] : ["Hold", "hold"];
  return button(text, action, { testbed: name }, { class: "link", "aria-label": `${text} ${name}` });
}
