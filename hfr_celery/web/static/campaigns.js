// Choosing a campaign. The choice is in the page's address, so a copied link keeps it.

import { chosenCampaign } from "./api.js";
import { byId, h, show } from "./dom.js";

const select = byId("campaign");

export const campaignLink = (name) => h("a", { href: `?${new URLSearchParams({ campaign: name })}` }, name);

export function showCampaignChoices(campaigns) {
  const option = ({ name, finished, verdict }) =>
    h("option", { value: name }, `${name} (${finished ? verdict : "under way"})`);
  show(select, h("option", { value: "" }, "Current campaigns"), campaigns.toReversed().map(option));
  select.hidden = campaigns.length < 2 && !chosenCampaign;
  if (document.activeElement !== select) select.value = chosenCampaign ?? "";
}

select.addEventListener("change", () => {
  location.search = select.value && new URLSearchParams({ campaign: select.value });
});
