// What needs a person, and the buttons that pause and resume dispatch.

import { h } from "./dom.js";
import { changeButton, prose } from "./parts.js";

const ALL_DISPATCH = "pause";

export function alertList({ alerts }) {
  const item = ({ needs_person, text, pause }) =>
    h("li", { class: needs_person ? "Fail" : "Cancel" },
      h("strong", {}, needs_person ? "Needs you" : "Note"),
      h("span", {}, prose(text)),
      pause && pause !== ALL_DISPATCH && changeButton("End this pause", "resume", { scope: pause, key: pause }));
  return alerts.length > 0 && h("ul", { class: "alerts", "aria-label": "Alerts" }, alerts.map(item));
}

export const dispatchControls = ({ alerts }) =>
  alerts.some(({ pause }) => pause === ALL_DISPATCH)
    ? changeButton("Resume", "resume", { scope: ALL_DISPATCH })
    : changeButton("Pause dispatch", "pause");
