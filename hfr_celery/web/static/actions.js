// What the buttons do. Each names its action in `data-action`, and gets its other `data-` attributes.

import { hasToken, request, setToken } from "./api.js";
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

async function askForToken() {
  byId("token-wrong").hidden = !hasToken();
  const answer = await ask("token-dialog");
  if (answer) setToken(answer.token);
  return answer !== null;
}

async function change(done, method, path, body) {
  try {
    await request(method, path, body);
    tell(done, "Pass");
  } catch (refusal) {
    if (refusal.status !== 401) throw refusal;
    if (await askForToken()) await change(done, method, path, body);
    else tell("Nothing was changed: that needs the token.", "Fail");
  }
}

const holdPath = (testbed) => `testbeds/${encodeURIComponent(testbed)}/hold`;

export const actions = {
  token: askForToken,
  pause: () => change("Dispatch is paused. Runs that are under way go on.", "POST", "pause"),
  resume: () => change("Dispatch goes on.", "POST", "resume"),
  retry: ({ run }) => change(`Run ${run} is queued again.`, "POST", `runs/${run}/retry`),
  pauseRun: ({ run }) => change(`Run ${run} is paused.`, "POST", `runs/${run}/pause`),
  resumeRun: ({ run }) => change(`Run ${run} is resumed.`, "POST", `runs/${run}/resume`),
  priority: ({ run, prio }) =>
    change(`Run ${run} has priority ${prio}.`, "POST", `runs/${run}/priority`, { prio: Number(prio) }),
  endHold: ({ testbed, since }) =>
    change(`The hold on ${testbed} is ended.`, "DELETE", `${holdPath(testbed)}?since=${since}`),

  async cancel({ run }) {
    const answer = await ask("cancel-dialog", run);
    if (answer) await change(`Cancelling run ${run}.`, "POST", `runs/${run}/cancel`, { ...answer, rerun: "rerun" in answer });
  },

  async hold({ testbed, node }) {
    const answer = await ask("hold-dialog", testbed);
    if (!answer) return;
    const { reason, by, hours, start, any } = answer;
    const order = { reason, by, seconds: hours ? hours * 3600 : null, start: start ? new Date(start) / 1000 : null };
    const done = `${any ? `A machine of ${node}` : testbed} is held as soon as it is free${start && " at that time"}.`;
    await change(done, "POST", holdPath(any ? node : testbed), order);
  },

  async checkHealth({ testbed }) {
    await change(`${testbed} is checked as soon as it is free.`, "POST", `testbeds/${encodeURIComponent(testbed)}/check`);
  },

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
