// A lane for each machine: its past to the left of now, and the forecast to the right.

import { h, svg } from "./dom.js";
import { empty } from "./parts.js";
import { day, exactMoment, minute, second, span } from "./words.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const STEPS = [1, 2, 5, 10, 30, ...[1, 2, 5, 10, 30].map((n) => n * MINUTE), ...[1, 3, 6, 12].map((n) => n * HOUR)];
const PIXELS_PER_TICK = 130;
const MEANINGS = {
  ours: "Our run",
  others: "Somebody else",
  held: "Held",
  unreachable: "Unreachable",
  unwatched: "HFR was not watching",
  forecast: "Expected",
};

export function timeline(answer, width) {
  if (!answer) return empty("Working it out…");
  const { start, now, end, lanes } = answer;
  if (!lanes.length || end <= start) return empty("Nothing to show yet.");
  const share = (seconds) => `${((100 * seconds) / (end - start)).toFixed(2)}%`;
  const ticks = ticksBetween(start, end, Math.max(4, width / PIXELS_PER_TICK - 1));
  const line = (time, kind) =>
    svg("line", { class: kind, x1: share(time - start), x2: share(time - start), y2: "100%" });

  function bar(stretch) {
    const { use, verdict, run } = stretch;
    const kind = use === "ours" ? (verdict ?? "running") : use;
    const place = { x: share(stretch.start - start), width: share(stretch.end - stretch.start) };
    const title = svg("title", {}, description(stretch));
    const rect = svg("rect", { class: kind, ...place, y: "15%", height: "70%", rx: 2 }, title);
    // The run table leads to the same pages, without hundreds of stops for the Tab key.
    return run ? svg("a", { href: `#/runs/${run}`, tabindex: -1 }, rect) : rect;
  }

  const lane = ({ testbeds, stretches }) => [
    h("div", { class: "cut", title: testbeds.join(", ") }, laneName(testbeds)),
    svg("svg", { role: "img", "aria-label": `Use of ${testbeds[0]}` },
      ticks.map(({ time }) => line(time, "grid")), stretches.map(bar), line(now, "now")),
  ];
  const label = (time, text, attributes) => svg("text", { x: share(time - start), y: 13, ...attributes }, text);
  const nowAnchor = now - start < 0.05 * (end - start) ? "start" : end - now < 0.05 * (end - start) ? "end" : "middle";
  return h("div", { class: "lanes" },
    h("div"), svg("svg", { class: "axis" }, label(now, "now", { class: "now", "text-anchor": nowAnchor })),
    lanes.map(lane),
    h("div"), svg("svg", { class: "axis", "text-anchor": "middle" }, ticks.map(({ time, text }) => label(time, text))));
}

const laneName = ([first, ...others]) => (others.length ? `${first} +${others.length}` : first);

function description({ use, start, end, label, run, verdict, count }) {
  const what = count ? `${count} short stretches` : [run && `#${run}`, label].filter(Boolean).join(" ");
  const heading = [MEANINGS[use], what, verdict].filter(Boolean).join(" · ");
  return `${heading}\n${exactMoment(start)}, for ${span(end - start)}`;
}

// At round times of the browser's time zone.
function ticksBetween(start, end, most) {
  const least = (end - start) / most;
  const step = STEPS.find((candidate) => candidate >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = new Date(start * 1000).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((start - offset) / step) * step + offset; time < end; time += step) {
    const format = (time - offset) % DAY === 0 ? day : step < MINUTE ? second : minute;
    // A label nearer to an end would stick out.
    if (Math.min(time - start, end - time) > least / 4) ticks.push({ time, text: format(time) });
  }
  return ticks;
}
