// The table of runs. The server filters and pages it, so its cost here does not grow with the campaign.

import { byId, h, show } from "./dom.js";
import { button, empty, muted, outcome, outsideLink, runLink, table, took } from "./parts.js";
import { nodeName, number } from "./words.js";

const PAGE_SIZE = 25;
const form = byId("filters");
let offset = 0;

export const runActions = {
  page(wanted) {
    offset = Number(wanted.offset);
  },

  filter({ node = "", verdict = "" }) {
    form.reset();
    form.elements.node.value = node;
    form.elements.verdict.value = verdict;
    offset = 0;
    byId("runs-title").focus({ preventScroll: true });
    byId("runs-title").scrollIntoView();
  },
};

export function onFilterChange(refresh) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    offset = 0;
    refresh();
  });
}

export function showNodeChoices({ nodes }) {
  const select = form.elements.node;
  const chosen = select.value;
  const names = nodes.map(({ node }) => node).filter(Boolean);
  show(select, h("option", { value: "" }, "Any node"), names.map((node) => h("option", { value: node }, node)));
  if (select.value !== chosen) select.value = names.includes(chosen) ? chosen : "";
}

export function runsPath() {
  const { verdict, ...others } = Object.fromEntries(new FormData(form));
  const filters = [...Object.entries(others), ...verdict.split(" ").map((word) => ["verdict", word])];
  const paging = Object.entries({ order: "activity", offset, limit: PAGE_SIZE });
  return `runs?${new URLSearchParams([...filters.filter(([, value]) => value), ...paging])}`;
}

export function runTable(page, now) {
  if (!page.runs.length && !page.offset) return empty("No runs to show.");
  const columns = [
    ["Run", (run) => runLink(run.number), "tight"],
    ["Name", (run) => [runLink(run.number, run.name), " ", muted(tellingInputs(run))], "stretch"],
    ["Node", (run) => nodeName(run.node), "tight wide"],
    ["Prio", (run) => run.prio, "number wide"],
    ["Status", outcome, "tight"],
    ["Testbed", (run) => run.testbed, "tight wide"],
    ["Time", (run) => took(run, now), "number wide"],
    ["Links", (run) => [outsideLink(run.url, "GitHub"), " ", outsideLink(run.log_url, "Log")], "tight wide"],
  ];
  return [table(columns, page.runs), pager(page)];
}

const tellingInputs = (run) => Object.entries(run.unnamed_inputs).map((input) => input.join("=")).join(" ");

function pager({ total, offset, limit, runs }) {
  const place = runs.length ? `${number(offset + 1)}–${number(offset + runs.length)}` : "None";
  return h("nav", { class: "pager", "aria-label": "Pages of runs" },
    muted(`${place} of ${number(total)}`),
    button("Previous", "page", { offset: Math.max(0, Math.min(offset, total) - limit) }, { disabled: offset === 0 }),
    button("Next", "page", { offset: offset + limit }, { disabled: offset + limit >= total }));
}
