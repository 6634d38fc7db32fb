// The results view: a matrix of jobs by node, one job's tests, and one test's outcomes and history.

import { read } from "./api.js";
import { h } from "./dom.js";
import { badge, card, empty, folding, muted, outsideLink, prose, runLink, table, tile } from "./parts.js";
import { counted, day, nodeName, number } from "./words.js";

const PAGE_SIZE = 50;
const LINES_AT_FIRST = 15;

// Each finding's words and colour, the worst first.
const FINDINGS = {
  fails: ["fails", "Fail"],
  fails_on_testbed: ["fails on one testbed", "held"],
  flaky: ["flaky", "Cancel"],
  skipped: ["skipped", "skipped"],
  passes: ["passes", "Pass"],
};
const LEGEND = {
  Pass: "Passes", Fail: "Fails", held: "On one testbed", Cancel: "Flaky", others: "Known", unwatched: "Not read yet",
};
const OUTCOMES = {
  passed: ["✓", "Pass"],
  retried: ["↻", "Cancel"],
  failed: ["✕", "Fail"],
  skipped: ["–", "skipped"],
};

const findingBadge = (finding) => badge(FINDINGS[finding][1], FINDINGS[finding][0]);
const query = (place) => new URLSearchParams(Object.entries(place).filter(([, value]) => value != null));
const link = (place, attributes, ...text) => h("a", { href: `#/results?${query(place)}`, ...attributes }, text);
const ticket = ({ ticket: text }) => outsideLink(text, text) || text;
const cause = ({ message, waiver }) =>
  h("div", { class: "cut muted small", title: message }, waiver ? [ticket(waiver), `: ${waiver.reason}`] : message);
const head = (title, aside) => [h("h2", {}, title), aside];

// `place` is what the address names: a job and its node, a test, and how much of a list to show.
export async function resultsPage(place) {
  const { job, node, test } = place;
  if (test != null) return testPage(place, await read(`tests/outcomes?${query({ job, node, test })}`));
  if (job == null) return overview(place, await read("tests/matrix"));
  const { all, offset } = place;
  return jobPage(place, await read(`tests?${query({ job, node, all, offset, limit: PAGE_SIZE })}`));
}

function overview(place, { lines, groups, group_count, runs, runs_read, waivers_problem }) {
  if (!lines.length) {
    return card(head("Results"), empty(prose("No tests are collected. A plan's `results` says where they are.")));
  }
  const cells = lines.flatMap((line) => line.cells);
  const sum = (count) => cells.reduce((total, cell) => total + count(cell), 0);
  const figure = (count, kind) => h("span", { class: count ? kind : null }, number(count));
  const of = (finding) => sum((cell) => cell.tests[finding] ?? 0);
  const shown = place.lines ? lines : lines.slice(0, LINES_AT_FIRST);
  const leftOut = group_count > groups.length && muted(`The first ${groups.length} of ${number(group_count)} causes`);
  return [
    waivers_problem && h("ul", { class: "alerts" }, h("li", { class: "Fail" }, h("span", {}, waivers_problem))),
    h("section", { class: "tiles", "aria-label": "Tests by finding" },
      tile("Pass", figure(of("passes"), "Pass"), `From ${number(runs_read)} of ${counted(runs, "run")}`),
      tile("Fail", figure(of("fails"), "Fail"), "In every repeat"),
      tile("Fail on one testbed", figure(of("fails_on_testbed"), "held"), "And pass on the others"),
      tile("Flaky", figure(of("flaky"), "Cancel"), "In some repeats"),
      tile("Known failures", figure(sum((cell) => cell.excused), "others"), "Excused by a waiver")),
    card(head("Jobs by node", legend()), matrix(shown, cells),
      shown.length < lines.length &&
        h("p", { class: "pager" }, link({ lines: "all" }, {}, `Show all ${number(lines.length)} lines`))),
    card(head("What does not pass", leftOut),
      groups.length ? folding(groupTable(groups)) : empty("Every test that has been read passes.")),
  ];
}

const legend = () =>
  h("ul", { class: "legend" }, Object.entries(LEGEND).map(([kind, text]) => h("li", { class: kind }, text)));

function matrix(lines, cells) {
  const nodes = [...new Set(cells.map((cell) => cell.node))].sort();
  const line = ({ title, cells: its }) =>
    h("tr", {}, h("th", { scope: "row" }, title),
      nodes.map((node) => h("td", {}, its.filter((cell) => cell.node === node).map(matrixCell))));
  return h("div", { class: "matrix" }, h("table", {},
    h("thead", {}, h("tr", {}, ["Job", ...nodes.map(nodeName)].map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, lines.map(line))));
}

function matrixCell({ job, node, runs, results, runs_read, tests, excused }) {
  const worst = ["fails", "fails_on_testbed", "flaky"].find((finding) => tests[finding]);
  const [kind, text] =
    worst ? [FINDINGS[worst][1], `${number(tests[worst])} ${worst === "flaky" ? "flaky" : "fail"}`]
    : excused ? ["others", `${number(excused)} known`]
    : tests.passes ? ["Pass", `${number(tests.passes)} pass`]
    : ["unwatched", runs_read ? "skipped" : "…"];
  const counts = Object.entries(tests).map(([finding, count]) => `${FINDINGS[finding][0]}: ${number(count)}`);
  const title = [job, `${results} of ${counted(runs, "result")}, ${runs_read} read`, ...counts].join("\n");
  const share = results < runs && muted(` · ${results} of ${runs}`);
  return link({ job, node }, { class: `cell ${kind}`, title }, text, share);
}

function groupTable(groups) {
  const subject = ({ first, first: { job, node, test }, count }) => [
    h("div", { class: "cut" },
      link({ job, node, test }, {}, test), count > 1 && muted(` and ${number(count - 1)} more`)),
    cause(first),
  ];
  const where = ({ first, nodes, jobs }) =>
    first.testbed ?? [
      nodes.length > 2 ? counted(nodes.length, "node") : nodes.map(nodeName).join(", "),
      muted(` · ${counted(jobs, "job")}`),
    ];
  return table(
    [
      ["Finding", ({ first }) => (first.waiver ? badge("others", "known") : findingBadge(first.finding)), "tight"],
      ["Tests, and their message", subject, "stretch"],
      ["Where", where, "tight wide"],
      ["In all", (group) => number(group.count), "number"],
    ],
    groups,
  );
}

function mark({ run, testbed, outcome }) {
  const [sign, kind] = OUTCOMES[outcome] ?? ["", "unwatched"];
  const title = `Run ${run}${testbed ? ` on ${testbed}` : ""}: ${outcome ?? "not run"}`;
  return h("span", { class: `mark ${kind}`, role: "img", title, "aria-label": title }, sign);
}

function jobPage({ job, node, all }, { total, offset, limit, tests }) {
  const name = ({ row }) => [h("div", {}, link({ job, node, test: row.test }, {}, row.test)), cause(row)];
  const turn = (text, to) => to >= 0 && to < total && link({ job, node, all, offset: to }, { class: "button" }, text);
  const toggle = all
    ? link({ job, node }, {}, "Show only what does not pass")
    : link({ job, node, all: true }, {}, "Show every test");
  return [
    h("p", {}, link({}, {}, "← Results")),
    card(head([job, " ", muted(nodeName(node))], toggle),
      tests.length
        ? folding(table([
          ["Finding", ({ row }) => findingBadge(row.finding), "tight"],
          ["Test", name, "stretch"],
          ["Repeats", ({ outcomes }) => h("span", { class: "marks" }, outcomes.map(mark)), "tight"],
        ], tests))
        : empty(all ? "None of its tests has been read." : "No test of this job has failed or been skipped."),
      total > limit && h("nav", { class: "pager", "aria-label": "Pages of tests" },
        muted(`${number(offset + 1)}–${number(offset + tests.length)} of ${number(total)}`),
        turn("Previous", offset - limit), turn("Next", offset + limit))),
  ];
}

function testPage({ job, node }, { row, outcomes, history }) {
  const testbeds = [...new Set(outcomes.map((each) => each.testbed))].sort();
  const marksOn = (testbed) =>
    h("span", { class: "marks" }, outcomes.filter((each) => each.testbed === testbed).map(mark));
  const waiver = row.waiver;
  return [
    h("p", {}, link({ job, node }, {}, `← ${job}`), muted(` on ${nodeName(node)}`)),
    h("section", { class: "card padded" },
      h("h2", { class: "run-title" }, row.test, " ", findingBadge(row.finding)),
      h("p", {},
        waiver && [`Known: ${waiver.reason} (`, ticket(waiver), waiver.until && `, until ${waiver.until}`, ")"]),
      row.message && h("pre", { tabindex: 0 }, row.message)),
    h("div", { class: "columns" },
      card(head("By testbed"),
        table([["Testbed", (name) => name || "(unknown)", "tight"], ["Repeats", marksOn]], testbeds)),
      card(head("Over campaigns"), folding(table([
        ["Campaign", (past) => [past.campaign, " ", muted(day(past.started_at))], "stretch"],
        ["Finding", (past) => findingBadge(past.finding), "tight"],
        ["Passed", (past) => past.passed, "number"],
        ["Failed", (past) => past.failed, "number"],
      ], history)))),
    card(head("By repeat"), folding(table([
      ["Run", (each) => runLink(each.run), "tight"],
      ["Outcome", ({ outcome }) => (outcome ? badge(OUTCOMES[outcome][1], outcome) : muted("not run")), "tight"],
      ["Testbed", (each) => each.testbed, "tight wide"],
      ["Message", (each) => each.message, "stretch"],
    ], outcomes))),
  ];
}
