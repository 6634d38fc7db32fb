// What the buttons do. Each names its action in `data-action`, and gets its other `data-` attributes.

import { hasToken, request, setToken, testbedPath } from "./api.js";
import { byId, h, show } from "./dom.js";
import { prose } from "./parts.js";

const NOTICE_MS = 8000;
let noticeTimer;

export function tell(text, kind) {
  show(byId("notice"), h("p", { class: kind }, prose(text)));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => show(byId("notice")), NOTICE_MS);
}

// Gives the form's values, or null if the dialog was dismissed.
async function ask(id, subject) {
  const dialog = byId(id);
  const form = dialog.querySelector("form");
  form.reset();
  dialog.querySelector("[data-subject]")?.replaceChildren(subject);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue ? Object.fromEntries(new FormData(form)) : null;
}

export async function askForToken() {
  byId("token-wrong").hidden = !hasToken();
  const answer = await ask("token-dialog");
  if (answer) setToken(answer.token);
  return answer !== null;
}

// `done` is what to tell the user, or a function that makes that of the answer.
async function change(done, method, path, body) {
  try {
    const response = await request(method, path, body);
    tell(typeof done === "string" ? done : done(await response.json()), "Pass");
  } catch (refusal) {
    if (refusal.status !== 401) throw refusal;
    if (await askForToken()) await change(done, method, path, body);
    else tell("Nothing was changed: that needs the token.", "Fail");
  }
}

// HFR refuses it if the run no longer stands as the page showed it when the button was pressed.
const changeRun = (done, { run, revision }, verb, body) =>
  change(done, "POST", `runs/${run}/${verb}?${new URLSearchParams({ revision })}`, body);

const holdPath = (testbed) => `${testbedPath(testbed)}/hold`;

export const changes = {
  pause: () => change("Dispatch is paused. Runs that are under way go on.", "POST", "pause"),
  resume: ({ scope }) => change(({ summary }) => summary, "DELETE", `pause?${new URLSearchParams({ scope })}`),
  retry: (seen) => changeRun(`Run ${seen.run} is queued again.`, seen, "retry"),
  pauseRun: (seen) => changeRun(`Run ${seen.run} is paused.`, seen, "pause"),
  resumeRun: (seen) => changeRun(`Run ${seen.run} is resumed.`, seen, "resume"),
  priority: (seen) => changeRun(`Run ${seen.run} has priority ${seen.prio}.`, seen, "priority", { prio: +seen.prio }),
  endHold: ({ testbed, since }) =>
    change(`The hold on ${testbed} is ended.`, "DELETE", `${holdPath(testbed)}?since=${since}`),

  async cancel(seen) {
    byId("rerun-choice").hidden = !("rerun" in seen);
    const answer = await ask("cancel-dialog", seen.run);
    if (answer) await changeRun(`Cancelling run ${seen.run}.`, seen, "cancel", { ...answer, rerun: "rerun" in answer });
  },

  async stopCleanup(seen) {
    const answer = await ask("cleanup-dialog", seen.run);
    if (answer) await changeRun(`Stopping the clean-up of run ${seen.run}.`, seen, "stop-cleanup");
  },

  async hold({ testbed, node }) {
    const answer = await ask("hold-dialog", testbed);
    if (!answer) return;
    const { reason, by, hours, start, any } = answer;
    const order = { reason, by, seconds: hours ? hours * 3600 : null, start: start ? new Date(start) / 1000 : null };
    const done = `${any ? `A machine of ${node}` : testbed} is held as soon as it is free${start && " at that time"}.`;
    await change(done, "POST", holdPath(any ? node : testbed), order);
  },

  checkHealth: ({ testbed }) =>
    change(`${testbed} is checked as soon as it is free.`, "POST", `${testbedPath(testbed)}/check`),
};

export const readings = {
  token: askForToken,

  // A plain link could not carry the token.
  async download({ path }) {
    byId("downloads").open = false;
    const response = await request("GET", path);
    const [, name] = response.headers.get("Content-Disposition").split('"');
    const url = URL.createObjectURL(await response.blob());
    h("a", { href: url, download: name }).click();
    URL.revokeObjectURL(url);
  },
};
