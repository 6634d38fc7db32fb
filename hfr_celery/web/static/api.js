// Requests to the API, with the token if this tab has one.

import { chosen } from "./address.js";

const TOKEN_KEY = "hfr-token";
const PATIENCE_MS = 10_000;

class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const chosenCampaign = chosen("campaign") || null;

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

// A header holds bytes, and the server compares them with the token's UTF-8.
export const setToken = (token) =>
  sessionStorage.setItem(TOKEN_KEY, String.fromCharCode(...new TextEncoder().encode(token.trim())));

// A board that is told to stop goes on answering while a page has yet to show its campaign's end.
let awaitsEnd = true;
export const setEndShown = (isShown) => (awaitsEnd = !isShown);

export async function request(method, path, body, signal) {
  const headers = awaitsEnd ? { "HFR-Awaits-End": "1" } : {};
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`;
  if (body) headers["Content-Type"] = "application/json";
  const url = new URL(`api/${path}`, location);
  if (chosenCampaign && method === "GET") url.searchParams.set("campaign", chosenCampaign);
  const response = await fetch(url, { method, headers, body: JSON.stringify(body), signal }).catch(() => {
    throw new Refusal(0, "HFR does not answer");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.detail ?? `HFR answered with status ${response.status}`);
}

export const testbedPath = (name) => `testbeds/${encodeURIComponent(name)}`;

export async function read(path) {
  return (await request("GET", path, undefined, AbortSignal.timeout(PATIENCE_MS))).json();
}
