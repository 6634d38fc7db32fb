// Keeps the page up to date.

import { askForToken } from "./actions.js";
import { choose, chosen, showChosen } from "./address.js";
import { alertList, dispatchControls } from "./alerts.js";
import { hasToken, read, setEndShown } from "./api.js";
import { showCampaignChoices } from "./campaigns.js";
import { checkPage } from "./check.js";
import { onClicks } from "./clicks.js";
import { byId, h, show } from "./dom.js";
import { machineTable } from "./machines.js";
import { nodeTable } from "./nodes.js";
import { backLink, button, empty, prose } from "./parts.js";
import { resultsPage } from "./results.js";
import { runPage } from "./run.js";
import { onFilterChange, runsPath, runTable, showFilters } from "./runs.js";
import { summary } from "./summary.js";
import { timeline } from "./timeline.js";
import { exactMoment } from "./words.js";

const INTERVAL_MS = 2000;
const FAREWELL = "The campaign has finished, and HFR has stopped. `hfr serve` brings the board back.";
let timer;
let refreshing = null;
let isOutdated = false;
let shownStatus = null;
let shouldAskForToken = true;

const chosenRun = () => location.hash.match(/^#\/runs\/(\d+)$/)?.[1];
const chosenCheck = () => location.hash.match(/^#\/checks\/([^/]+)$/)?.[1];

// An address can name what does not exist. That is the fault of one part of the page, and the rest stays live.
function explain(refusal) {
  if (![404, 422].includes(refusal.status)) throw refusal;
  return empty(prose(refusal.message));
}

async function showBoard(status) {
  showFilters(status);
  showChosen(byId("window"));
  const reach = Math.max(0, parseInt(chosen("window")) || 0);
  const [forecast, lanes, runs] = await Promise.all([
    read("forecast"),
    read(reach ? `timeline?past=${reach}&ahead=${reach}` : "timeline"),
    read(runsPath()).then((page) => runTable(page, status), explain),
  ]);
  show(byId("summary"), summary(status, forecast));
  show(byId("timeline"), timeline(lanes, document.querySelector("main").clientWidth));
  show(byId("nodes"), nodeTable(status, forecast));
  show(byId("machines"), machineTable(status));
  show(byId("runs"), runs);
}

async function showPage(path, draw, { now }) {
  const missing = (refusal) => [backLink(), explain(refusal)];
  show(byId("run"), await read(path).then((answer) => draw(answer, now), missing));
}

async function showResults() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
  show(byId("results"), await resultsPage(place).catch((refusal) => h("div", { class: "card" }, explain(refusal))));
}

async function showAll() {
  const run = chosenRun();
  const check = chosenCheck();
  const view = run || check ? "run" : location.hash.startsWith("#/results") ? "results" : "board";
  const [status] = await Promise.all([read("status"), document.hidden || read("campaigns").then(showCampaignChoices)]);
  const { states, total } = status.progress;
  document.title = run ? `Run ${run} · HFR` : total ? `${states.finished}/${total} · HFR` : "HFR";
  // A hidden tab only watches for the campaign's end, since `hfr run` stops soon after it.
  if (document.hidden && shownStatus?.finished === status.finished) return;
  if (run) await showPage(`runs/${run}`, runPage, status);
  else if (check) await showPage(`testbeds/${check}/check`, checkPage, status);
  else await (view === "results" ? showResults() : showBoard(status));
  show(byId("alerts"), alertList(status, view !== "board"));
  show(byId("controls"), dispatchControls(status));
  switchTo(view);
  shownStatus = status;
  setEndShown(status.finished);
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
  const hasEnded = problem?.status === 0 && shownStatus?.finished;
  document.body.classList.toggle("stale", Boolean(problem) && !hasEnded);
  document.body.classList.toggle("ended", Boolean(hasEnded));
  show(byId("connection"), hasEnded ? "Finished" : problem ? "Not live" : "Live");
  show(byId("stale"), problem && h("p", {}, hasEnded ? prose(FAREWELL) : whyStale(problem)));
  if (problem?.status === 401 && shouldAskForToken && !document.querySelector("dialog[open]")) {
    shouldAskForToken = false;
    askForToken().then((isGiven) => isGiven && refresh().then(() => (shouldAskForToken = true)).then(refresh));
  }
}

const whyStale = ({ status, message }) => [
  shownStatus && `This page is stale: it shows how things stood on ${exactMoment(shownStatus.now)}. `,
  status === 401
    ? [hasToken() ? "That token is wrong. " : "Reading needs the token. ", button("Enter it", "token")]
    : prose(message),
];

// One at a time, so that a slow answer cannot overwrite a newer one. It resolves once the page is up to date.
function refresh() {
  isOutdated = true;
  return (refreshing ??= catchUp());
}

async function catchUp() {
  clearTimeout(timer);
  while (isOutdated) {
    isOutdated = false;
    await showAll().then(() => showConnection(null), showConnection);
  }
  refreshing = null;
  timer = setTimeout(refresh, INTERVAL_MS);
}

document.addEventListener("visibilitychange", refresh);
addEventListener("popstate", refresh);
byId("window").addEventListener("change", ({ target }) => {
  choose({ window: target.value });
  refresh();
});
onClicks(refresh);
onFilterChange(refresh);
refresh();
