// The table of runs. The server filters and pages it, so its cost here does not grow with the campaign.

import { choose, chosen, showChosen } from "./address.js";
import { byId, h, show } from "./dom.js";
import { button, empty, muted, outcome, outsideLink, runLink, table, took } from "./parts.js";
import { nodeName, number } from "./words.js";

const PAGE_SIZE = 25;
const form = byId("filters");
const FILTERS = [...form.elements].map(({ name }) => name);

export const runActions = {
  page: ({ page }) => choose({ page: page > 1 && page }),

  filter(wanted) {
    choose(Object.fromEntries([...FILTERS, "page"].map((name) => [name, wanted[name]])));
    byId("runs-title").focus({ preventScroll: true });
    byId("runs-title").scrollIntoView();
  },
};

export function onFilterChange(refresh) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target: { name, value } }) => {
    choose({ [name]: value, page: null });
    refresh();
  });
}

export function showFilters({ nodes }) {
  const names = new Set([...nodes.map(({ node }) => nodeName(node)), chosen("node")].filter(Boolean));
  const options = [...names].map((name) => h("option", { value: name }, name));
  show(form.elements.node, h("option", { value: "" }, "Any node"), options);
  [...form.elements].forEach(showChosen);
}

export function runsPath() {
  const valuesOf = (name) => (name === "verdict" ? chosen(name).split(" ") : [chosen(name)]).filter(Boolean);
  const filters = FILTERS.flatMap((name) => valuesOf(name).map((value) => [name, value]));
  const offset = (Math.max(1, parseInt(chosen("page")) || 1) - 1) * PAGE_SIZE;
  const paging = Object.entries({ order: "activity", offset, limit: PAGE_SIZE });
  return `runs?${new URLSearchParams([...filters, ...paging])}`;
}

export function runTable(page, { now, campaigns }) {
  if (!page.runs.length && !page.offset) return empty("No runs to show.");
  const columns = [
    ["Run", (run) => runLink(run.number), "tight"],
    ...(campaigns.length > 1 ? [["Campaign", (run) => run.campaign, "tight"]] : []),
    ["Name", (run) => [runLink(run.number, run.name), " ", muted(tellingInputs(run))], "stretch"],
    ["Node", (run) => nodeName(run.node), "tight wide"],
    ["Prio", (run) => (run.is_first ? "first" : run.prio), "number wide"],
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
  const [page, last] = [offset / limit + 1, Math.ceil(total / limit)];
  return h("nav", { class: "pager", "aria-label": "Pages of runs" },
    muted(`${place} of ${number(total)}`),
    button("Previous", "page", { page: Math.min(page - 1, last) }, { disabled: page === 1 }),
    button("Next", "page", { page: page + 1 }, { disabled: page >= last }));
}
