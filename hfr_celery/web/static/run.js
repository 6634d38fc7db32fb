// One run's page.

import { campaignLink } from "./campaigns.js";
import { h } from "./dom.js";
import { failurePart, logPart } from "./logs.js";
import {
  backLink, badge, card, changeButton, folding, muted, outcome, outsideLink, prose, table, took,
} from "./parts.js";
import { counted, exactMoment, nodeName } from "./words.js";

const PRIORITIES = [1, 2, 3, 4, 5, 6, 7, 8, 9];

export function runPage(details, now) {
  const { run, waiting_for, attempts, history, job, ending } = details;
  const cards = (kept) =>
    attempts.map((attempt, index) => kept(attempt) && attemptCard(run.number, attempt, index + 1, now)).reverse();
  return [
    backLink(),
    h("section", { class: "card padded" },
      h("h2", { class: "run-title" }, muted(`#${run.number} `), run.name, " ", outcome(run)),
      h("p", {}, ending && prose(ending)),
      h("p", { class: "Cancel" }, intention(details)),
      h("p", { class: "lines" }, waiting_for && ["Waiting for ", prose(waiting_for)]),
      controls(details),
      facts(run, job)),
    h("div", { class: "stack" }, cards((attempt) => !attempt.no_result)),
    attempts.some((attempt) => attempt.no_result) && [
      h("h3", {}, "Attempts without a result"),
      h("div", { class: "stack" }, cards((attempt) => attempt.no_result)),
    ],
    card(h("h3", {}, "History"), folding(historyTable(history))),
  ];
}

function intention({ run: { cancelling, will_rerun, paused, state }, offers }) {
  if (cancelling) return `A cancel is under way.${will_rerun ? " It will run again afterwards." : ""}`;
  if (offers.includes("stop_cleanup")) return "It was cancelled, and its clean-up is under way.";
  return paused && state !== "queued" && "If it has to run again, it will wait until it is resumed.";
}

function controls({ run, offers, revision }) {
  const seen = { run: run.number, revision };
  const priority = (prio) =>
    changeButton(prio, "priority", { ...seen, prio },
      { "aria-pressed": String(prio === run.prio), "aria-label": `Priority ${prio}` });
  const cancelText = run.will_rerun ? "Cancel the re-run too" : "Cancel";
  const control = {
    cancel: changeButton(cancelText, "cancel", { ...seen, rerun: offers.includes("rerun") }, { class: "danger" }),
    stop_cleanup: changeButton("Stop its clean-up", "stopCleanup", seen, { class: "danger" }),
    retry: changeButton("Retry", "retry", seen),
    pause: changeButton("Pause run", "pauseRun", seen),
    resume: changeButton("Resume run", "resumeRun", seen),
    priority: h("span", { class: "choice" }, muted("Priority"), PRIORITIES.map(priority)),
  };
  return h("div", { class: "buttons" }, offers.map((offer) => control[offer]));
}

function factList(entries) {
  const given = entries.filter(([, value]) => value);
  return h("dl", {}, given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]));
}

function facts(run, job) {
  return factList([
    ["Its job has", job.runs && `${job.results} of ${counted(job.runs, "result")}`],
    ["Campaign", campaignLink(run.campaign)],
    ["Node", nodeName(run.node)],
    ["Workflow", run.workflow && `${run.workflow} at ${run.ref}`],
    ["Priority", run.is_first ? "first" : run.prio],
    ["On GitHub", [run.github_status, run.github_conclusion].filter(Boolean).join(", ")],
    ...Object.entries(run.inputs).map(([name, value]) => [h("code", {}, name), value]),
  ]);
}

function attemptBadge({ ended_at, verdict, no_result }) {
  if (!ended_at) return badge("running", "under way");
  return no_result ? badge("Cancel", "no result") : badge(verdict);
}

function attemptCard(run, attempt, position, now) {
  return card(
    h("h3", {}, `Attempt ${position} `, attemptBadge(attempt)),
    h("div", { class: "padded" },
      factList([
        ["No result", attempt.no_result && prose(attempt.no_result.reason)],
        ["HFR ID", attempt.hfr_id],
        ["Testbed", attempt.testbed],
        ["Started", exactMoment(attempt.started_at)],
        ["Time", took(attempt, now)],
        ["GitHub run", outsideLink(attempt.url, attempt.url) || attempt.github_id],
        ["Log", outsideLink(attempt.log_url, attempt.log_url)],
      ]),
      attempt.stages.map((stage) => stagePart(stage, `runs/${run}/logs/${attempt.hfr_id}/${stage.name}`))),
  );
}

function stagePart({ name, ended, verdict, steps, log, log_file, files, failures }, logPath) {
  const judged = steps.filter(([, stepVerdict]) => stepVerdict !== "NotSet");
  return [
    h("h4", {}, `Steps: ${name} `, ended ? badge(verdict) : badge("running", "not ended")),
    h("p", { class: "badges" }, judged.map(([label, stepVerdict]) => badge(stepVerdict, `${label}: ${stepVerdict}`))),
    failures.map(failurePart),
    log.length > 0 && logPart(log, logPath),
    factList([["Whole log", log_file], ...files.map((file) => ["File", file])]),
  ];
}

function historyTable(history) {
  return table(
    [
      ["When", (event) => exactMoment(event.at), "tight"],
      ["HFR ID", (event) => event.hfr_id, "tight wide"],
      ["State", ({ source, target }) => source !== target && badge(target), "tight"],
      ["Why", (event) => prose(event.reason), "stretch"],
    ],
    history,
  );
}
