// Pieces that several views share.

import { h, svg } from "./dom.js";
import { number, span } from "./words.js";

export const muted = (...children) => h("span", { class: "muted" }, children);
export const empty = (text) => h("p", { class: "empty" }, text);
export const badge = (kind, text = kind) => h("span", { class: `badge ${kind}` }, text);
export const runLink = (run, text = `#${run}`) => h("a", { href: `#/runs/${run}` }, text);
export const backLink = () => h("p", {}, h("a", { href: "#/" }, "← The board"));

// `head` is a heading, and what stands beside it.
export const card = (head, ...body) => h("section", { class: "card" }, h("div", { class: "card-head" }, head), body);
export const tile = (title, figure, ...details) =>
  h("div", { class: "card tile" }, h("h2", {}, title), h("p", { class: "figure" }, figure), details);
// On a phone, a table in here gives each row's longest cell a line of its own.
export const folding = (content) => h("div", { class: "folding" }, content);

export function button(text, action, data = {}, attributes = {}) {
  const dataAttributes = Object.fromEntries(Object.entries(data).map(([key, value]) => [`data-${key}`, value]));
  return h("button", { "data-action": action, ...dataAttributes, ...attributes }, text);
}

let areChangesLocked = false;

// For a button that changes something. Unlike `disabled`, the lock leaves the keyboard's focus where it is.
export const changeButton = (text, action, data, attributes) =>
  button(text, action, data, { ...attributes, "data-changes": true, "aria-disabled": String(areChangesLocked) });

export function lockChanges(isLocked) {
  areChangesLocked = isLocked;
  for (const each of document.querySelectorAll("[data-changes]")) each.ariaDisabled = String(isLocked);
}

// Any other scheme could run a script.
export const outsideLink = (url, text) =>
  /^https?:\/\//i.test(url ?? "") && h("a", { href: url, target: "_blank", rel: "noreferrer" }, text);

// HFR's messages put commands between backticks, and mention addresses and runs.
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : linked(part)));

const MENTION = /(https?:\/\/\S*[^\s.,;:)'"]|(?<![\w-]|GitHub )[Rr]un \d{1,9}\b)/;
const linked = (text) => text.split(MENTION).map((part, index) => (index % 2 ? mentionLink(part) : part));

function mentionLink(mention) {
  const [, run] = mention.split(" ");
  return run ? runLink(run, mention) : outsideLink(mention, mention.replace(/^\w+:\/\/([^/]+)\/.+\/(?=.)/, "$1/…/"));
}

export function outcome(run) {
  if (run.excluded) return badge("paused", run.state === "finished" ? run.excluded : `${run.state}, ${run.excluded}`);
  if (run.no_result && run.state === "finished") return badge(run.verdict, `${run.verdict}, no result`);
  if (run.state === "finished") return badge(run.verdict);
  if (run.cancelling) return badge("canceled", "cancelling");
  return badge(run.paused && run.state === "queued" ? "paused" : run.state);
}

export const took = ({ started_at, ended_at }, now) => (started_at ? span((ended_at ?? now) - started_at) : "");

// Each column is [heading, function of a row, class]. A phone leaves out those of class "wide".
export function table(columns, rows) {
  const heading = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const line = (row) => h("tr", {}, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row))));
  return h("table", {}, h("thead", {}, h("tr", {}, heading)), h("tbody", {}, rows.map(line)));
}

export const FAILED = "Fail Cancel Error";
export const failures = ({ verdicts }) => FAILED.split(" ").reduce((sum, verdict) => sum + (verdicts[verdict] ?? 0), 0);

export function progressBar({ total, states, verdicts }) {
  const parts = Object.entries({ ...verdicts, running: states.started + states.running }).filter(([, n]) => n);
  const label = [...parts, ["queued", states.queued]].map(([kind, count]) => `${number(count)} ${kind}`).join(", ");
  let before = 0;
  const pieces = parts.map(([kind, count]) => {
    const x = `${(100 * before) / total}%`;
    before += count;
    return svg("rect", { class: kind, x, width: `${(100 * count) / total}%`, height: "100%" });
  });
  return svg("svg", { class: "progress", role: "img" }, svg("title", {}, label), pieces);
}
