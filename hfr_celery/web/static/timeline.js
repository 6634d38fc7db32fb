// A lane for each machine: its past to the left of now, and the forecast to the right.

import { byId, h, show, svg } from "./dom.js";
import { empty, runLink } from "./parts.js";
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

let shown = []; // the arguments of the last drawing
let touched = null; // the machine and the time that a finger last pointed at

export function timeline(answer, width) {
  shown = [answer, width];
  if (!answer) return empty("Working it out…");
  const { start, now, end, lanes } = answer;
  if (!lanes.length || end <= start) return empty("Nothing to show yet.");
  const share = (seconds) => `${((100 * seconds) / (end - start)).toFixed(2)}%`;
  const ticks = ticksBetween(start, end, Math.max(4, width / PIXELS_PER_TICK - 1));
  const line = (time, kind) =>
    svg("line", { class: kind, x1: share(time - start), x2: share(time - start), y2: "100%" });

  function bar(stretch, isChosen) {
    const { use, verdict, run, is_under_way } = stretch;
    const look = use === "ours" ? (verdict ?? (is_under_way ? "running" : "NotSet")) : use;
    const kind = isChosen ? `${look} chosen` : look;
    const place = { x: share(stretch.start - start), width: share(stretch.end - stretch.start) };
    const title = svg("title", {}, description(stretch).join("\n"));
    const rect = svg("rect", { class: kind, ...place, y: "15%", height: "70%", rx: 2 }, title);
    // The run table leads to the same pages, without hundreds of stops for the Tab key.
    return run ? svg("a", { href: `#/runs/${run}`, tabindex: -1 }, rect) : rect;
  }

  function lane({ machine, testbeds, stretches }) {
    const chosen = touched?.machine === machine && nearest(stretches, touched.time);
    const [heading, times] = chosen ? description(chosen) : [];
    return [
      h("div", { class: "cut", title: testbeds.join(", ") }, laneName(testbeds)),
      svg("svg", { role: "img", "aria-label": `Use of ${testbeds[0]}`, "data-machine": machine },
        ticks.map(({ time }) => line(time, "grid")),
        stretches.map((one) => bar(one, one === chosen)),
        line(now, "now")),
      chosen && h("p", { class: "caption", role: "status" },
        h("strong", {}, heading), h("span", {}, times), chosen.run && runLink(chosen.run, "Open the run")),
    ];
  }
  const label = (time, text, attributes) => svg("text", { x: share(time - start), y: 13, ...attributes }, text);
  const nowAnchor = now - start < 0.05 * (end - start) ? "start" : end - now < 0.05 * (end - start) ? "end" : "middle";
  return h("div", { class: "lanes" },
    h("div"), svg("svg", { class: "axis" }, label(now, "now", { class: "now", "text-anchor": nowAnchor })),
    lanes.map(lane),
    h("div"), svg("svg", { class: "axis", "text-anchor": "middle" }, ticks.map(({ time, text }) => label(time, text))));
}

const laneName = ([first, ...others]) => (others.length ? `${first} +${others.length}` : first);

function description(stretch) {
  const { use, label, run, verdict, count, is_under_way, is_open_ended } = stretch;
  const [start, end] = [stretch.whole_start ?? stretch.start, stretch.whole_end ?? stretch.end];
  const what = count ? `${count} short stretches` : [run && `#${run}`, label].filter(Boolean).join(" ");
  const outcome = use === "ours" && (verdict ?? (is_under_way ? "under way" : "no verdict"));
  const length = is_open_ended ? "until somebody ends it" : `for ${span(end - start)}`;
  return [[MEANINGS[use], what, outcome].filter(Boolean).join(" · "), `${exactMoment(start)}, ${length}`];
}

function nearest(stretches, time) {
  const distance = ({ start, end }) => Math.max(start - time, time - end, 0);
  return stretches.toSorted((one, other) => distance(one) - distance(other))[0];
}

// A finger cannot hover, and is wider than many a bar. So a touch describes the nearest bar, and follows no link.
let isTouch = false;
byId("timeline").addEventListener("pointerdown", ({ pointerType }) => (isTouch = pointerType !== "mouse"));
byId("timeline").addEventListener("click", (event) => {
  const lane = event.target.closest("[data-machine]");
  if (!lane || !isTouch) return;
  event.preventDefault();
  const [{ start, end }] = shown;
  const { left, width } = lane.getBoundingClientRect();
  touched = { machine: lane.dataset.machine, time: start + ((end - start) * (event.clientX - left)) / width };
  show(byId("timeline"), timeline(...shown));
});

// At round times on the browser's clock. They are counted on that clock, so they stay round when it is changed.
function ticksBetween(start, end, most) {
  const least = (end - start) / most;
  const step = STEPS.find((candidate) => candidate >= least) ?? Math.ceil(least / DAY) * DAY;
  const onClock = (time) => time - new Date(time * 1000).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let reading = Math.ceil(onClock(start) / step) * step; reading < onClock(end); reading += step) {
    const time = new Date(1970, 0, 1, 0, 0, reading).getTime() / 1000;
    const format = reading % DAY === 0 ? day : step < MINUTE ? second : minute;
    // A label nearer to an end would stick out. An hour that the clock skips would repeat the next one's.
    const fits = Math.min(time - start, end - time) > least / 4 && (step >= DAY || onClock(time) === reading);
    if (fits) ticks.push({ time, text: format(time) });
  }
  return ticks;
}
