// What steps have logged, on the pages of a run and of a health check.
import { h } from "./dom.js";
import { badge, button, muted } from "./parts.js";

export function failurePart({ label, task, verdict, log }) {
  return [
    h("p", {}, badge(verdict), " Step ", h("code", {}, label), " ", muted(`(${task})`)),
    log.length > 0 && h("pre", { tabindex: 0 }, log.join("\n")),
  ];
}

export function logPart(lines, path) {
  return [
    h("p", {}, muted("The log's last lines "), button("Download the whole log", "download", { path })),
    h("pre", { tabindex: 0 }, lines.join("\n")),
  ];
}
