// Passes clicks on to their actions, so that one gesture makes one change.

import { changes, readings, tell } from "./actions.js";
import { byId } from "./dom.js";
import { lockChanges } from "./parts.js";
import { runActions } from "./runs.js";

// A change can put another button under the pointer, which the second half of a slow double click must not press.
const SETTLE_MS = 600;

const settled = () => new Promise((resolve) => setTimeout(resolve, SETTLE_MS));

async function perform(action, data, refresh) {
  try {
    await action(data);
  } catch (refusal) {
    if (refusal.status === 409) tell(`Nothing was changed: ${refusal.message}.`, "Cancel");
    else tell(refusal.message, "Fail");
  }
  await refresh();
}

export function onClicks(refresh) {
  document.addEventListener("click", async (event) => {
    const { target, detail: clicksInARow } = event;
    if (!target.closest("#downloads")) byId("downloads").open = false;
    const button = target.closest("button");
    const data = { ...button?.dataset };
    if (data.action in runActions) return perform(runActions[data.action], data, refresh);
    if (button && (clicksInARow > 1 || button.ariaDisabled === "true")) return event.preventDefault();
    if (data.action in readings) return perform(readings[data.action], data, refresh);
    if (!(data.action in changes)) return;
    lockChanges(true);
    await perform(changes[data.action], data, refresh).then(settled);
    lockChanges(false);
  });
}
