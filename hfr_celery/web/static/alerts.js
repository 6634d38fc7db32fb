// What needs a person, and the buttons that pause and resume dispatch.

import { h } from "./dom.js";
import { changeButton, prose } from "./parts.js";
import { counted } from "./words.js";

const ALL_DISPATCH = "pause";

// Folded, they leave the screen to the run or the results that the reader came for.
export function alertList({ alerts }, isFolded) {
  const item = ({ needs_person, text, pause }) =>
    h("li", { class: needs_person ? "Fail" : "Cancel" },
      h("strong", {}, needs_person ? "Needs you" : "Note"),
      h("span", {}, prose(text)),
      pause && pause !== ALL_DISPATCH && changeButton("End this pause", "resume", { scope: pause, key: pause }));
  if (!alerts.length) return null;
  const list = h("ul", { class: "alerts", "aria-label": "Alerts" }, alerts.map(item));
  const urgent = alerts.filter(({ needs_person }) => needs_person).length;
  const title = `${counted(alerts.length, "alert")}${urgent ? `, ${urgent} for you to act on` : ""}`;
  return isFolded ? h("details", {}, h("summary", { class: urgent ? "Fail" : "Cancel" }, title), list) : list;
}

export const dispatchControls = ({ alerts }) =>
  alerts.some(({ pause }) => pause === ALL_DISPATCH)
    ? changeButton("Resume", "resume", { scope: ALL_DISPATCH })
    : changeButton("Pause dispatch", "pause");
