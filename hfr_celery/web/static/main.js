// Keeps the page up to date, and passes clicks on to their actions.

import { actions, tell } from "./actions.js";
import { read } from "./api.js";
import { showCampaignChoices } from "./campaigns.js";
import { checkPage } from "./check.js";
import { byId, h, show } from "./dom.js";
import { machineTable } from "./machines.js";
import { nodeTable } from "./nodes.js";
import { button, empty, prose } from "./parts.js";
import { resultsPage } from "./results.js";
import { backLink, runPage } from "./run.js";
import { onFilterChange, runActions, runsPath, runTable, showNodeChoices } from "./runs.js";
import { alertList, dispatchControls, summary } from "./summary.js";
import { timeline } from "./timeline.js";
import { exactMoment } from "./words.js";

const INTERVAL_MS = 2000;
let timer;
let isRefreshing = false;
let isOutdated = false;
let shownAt = null;
let hasAskedForToken = false;

const chosenRun = () => location.hash.match(/^#\/runs\/(\d+)$/)?.[1];
const chosenCheck = () => location.hash.match(/^#\/checks\/([^/]+)$/)?.[1];

async function showBoard(status) {
  showNodeChoices(status);
  const reach = byId("window").value;
  const [forecast, lanes, page] = await Promise.all([
    read("forecast"),
    read(reach ? `timeline?past=${reach}&ahead=${reach}` : "timeline"),
    read(runsPath()),
  ]);
  show(byId("summary"), summary(status, forecast));
  show(byId("timeline"), timeline(lanes, document.querySelector("main").clientWidth));
  show(byId("nodes"), nodeTable(status, forecast));
  show(byId("machines"), machineTable(status));
  show(byId("runs"), runTable(page, status.now));
}

async function showRun(status, run) {
  try {
    show(byId("run"), runPage(await read(`runs/${run}`), status.now));
  } catch (refusal) {
    if (![404, 422].includes(refusal.status)) throw refusal;
    show(byId("run"), backLink(), empty(`There is no run ${run}.`));
  }
}

async function showResults() {
  try {
    show(byId("results"), await resultsPage(Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]))));
  } catch (refusal) {
    if (![404, 422].includes(refusal.status)) throw refusal;
    show(byId("results"), h("p", { class: "empty card" }, prose(refusal.message)));
  }
}

async function showCheck(status, testbed) {
  try {
    show(byId("run"), checkPage(await read(`testbeds/${testbed}/check`), status.now));
  } catch (refusal) {
    if (refusal.status !== 404) throw refusal;
    show(byId("run"), backLink(), empty("There is no such testbed."));
  }
}

async function showAll() {
  const run = chosenRun();
  const check = chosenCheck();
  const view = run || check ? "run" : location.hash.startsWith("#/results") ? "results" : "board";
  const [status] = await Promise.all([read("status"), read("campaigns").then(showCampaignChoices)]);
  await { board: showBoard, run: run ? showRun : showCheck, results: showResults }[view](status, run ?? check);
  show(byId("alerts"), alertList(status));
  show(byId("controls"), dispatchControls(status));
  const { states, total } = status.progress;
  document.title = run ? `Run ${run} · HFR` : total ? `${states.finished}/${total} · HFR` : "HFR";
  switchTo(view);
  shownAt = status.now;
}

let boardScroll = 0;
let shown = ["board", ""];

// A view is the id of the element that shows it. Only the board keeps its place when the reader leaves it.
function switchTo(view) {
  const [lastView, lastHash] = shown;
  shown = [view, location.hash];
  if (lastView === "board" && view !== "board") boardScroll = scrollY;
  for (const id of ["board", "run", "results"]) byId(id).hidden = id !== view;
  for (const link of byId("views").children) link.ariaCurrent = link.dataset.view === view ? "page" : null;
  if (view === "board" ? lastView === view : lastHash === location.hash) return;
  byId(view === "board" ? "runs-title" : view).focus({ preventScroll: true });
  scrollTo(0, view === "board" ? boardScroll : 0);
}

function showConnection(problem) {
  const needsToken = problem?.status === 401;
  document.body.classList.toggle("stale", Boolean(problem));
  show(byId("connection"), problem ? "Not live" : "Live");
  const age = shownAt ? `This page is stale: it shows how things stood on ${exactMoment(shownAt)}. ` : "";
  const cause = needsToken ? ["Reading needs the token. ", button("Enter it", "token")] : prose(problem?.message ?? "");
  show(byId("stale"), problem && h("p", {}, age, cause));
  if (needsToken && !hasAskedForToken) {
    hasAskedForToken = true;
    actions.token().then(refresh);
  }
}

// One at a time, so that a slow answer cannot overwrite a newer one.
async function refresh() {
  isOutdated = isRefreshing;
  if (isRefreshing) return;
  isRefreshing = true;
  clearTimeout(timer);
  await showAll().then(() => showConnection(null), showConnection);
  isRefreshing = false;
  if (isOutdated) refresh();
  else if (!document.hidden) timer = setTimeout(refresh, INTERVAL_MS);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.closest("#downloads")) byId("downloads").open = false;
  const data = { ...target.closest("[data-action]")?.dataset };
  if (!data.action) return;
  try {
    await { ...actions, ...runActions }[data.action](data);
  } catch (refusal) {
    tell(refusal.message, "Fail");
  }
  refresh();
});
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", refresh);
byId("window").addEventListener("change", refresh);
onFilterChange(refresh);
refresh();
