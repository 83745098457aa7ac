// Signing in, and sending requests in the name that the page shows.
//
// The token is kept in localStorage, which belongs to this port alone, unlike a cookie.

import { find, say } from "./page.js";

export const PATIENCE_MILLIS = 15_000;

/** The request may have been carried out all the same. */
export class NoAnswer extends Error {}

export async function send(method, path, body, token = localStorage.token) {
  const { name, byProxy } = find(".who").dataset;
  const headers = { "content-type": "application/json" };
  if (token && byProxy === undefined) headers.authorization = `Bearer ${token}`;
  if (name) headers["leeway-as"] = encodeURIComponent(name);
  const signal = AbortSignal.timeout(PATIENCE_MILLIS);
  const request = { method, headers, body, signal, redirect: "manual" };
  const reply = await fetch(`/api/v1/${path}`, request).catch(() => null);
  if (reply?.ok) return;
  if (reply && hasLapsed(reply)) {
    const why =
      token === localStorage.token ? "your sign-in has lapsed" : "that token is not known";
    throw new Error(`${why}; sign in again`);
  }
  const problem = await reply?.json().catch(() => null);
  // What is not the console's own answer is that of a proxy which has lost touch with it.
  throw problem?.error
    ? new Error(problem.error.message)
    : new NoAnswer("the console did not answer");
}

/** A proxy that signs people in sends them to its own page. */
export const hasLapsed = (reply) => reply.status === 401 || reply.type === "opaqueredirect";

export async function signIn(token) {
  try {
    await send("POST", "session", null, token);
    localStorage.token = token;
    if (location.pathname === "/sign-in") location.replace("/");
    else location.reload();
  } catch ({ message }) {
    say(find("#sign-in"), { error: message });
  }
}

export async function signOut() {
  localStorage.removeItem("token");
  await send("DELETE", "session");
  location.reload();
}

export function followSignInLink() {
  if (location.pathname !== "/sign-in" || !location.hash) return;
  const token = location.hash.slice(1);
  history.replaceState(null, "", "/sign-in");
  signIn(token);
}
