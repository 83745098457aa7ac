// Keeps the page current. It names the versions of its parts, and gets only those that have changed.

import { all, find, say, showTimes } from "./page.js";
import { hasLapsed, PATIENCE_MILLIS } from "./session.js";

const POLL_MILLIS = 1000;
const HIDDEN_POLL_MILLIS = 5000;
/** How long a card that has changed or moved takes no press, since that was meant for what was there. */
const SETTLING_MILLIS = 800;

class Lapsed extends Error {}

const nameOf = (part) => part.dataset.part;
let known = all("[data-part]").map((part) => part.dataset.version);
let latest = Promise.resolve();

/** Nothing if the page is as the headers say. */
async function read(path, headers) {
  const signal = AbortSignal.timeout(PATIENCE_MILLIS);
  const reply = await fetch(path, { headers, signal, redirect: "manual" });
  if (hasLapsed(reply)) throw new Lapsed();
  if (reply.status === 204) return null;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.ok) return page;
  throw new Error("refused", { cause: find(".empty p", page)?.textContent });
}

/** A review that has left the list stays where it was, and shows how it ended. */
async function readDeparted(parts) {
  const cards = parts.map((part) => find(".review:has(.answers), .review:not(.closed)", part));
  const reread = async (card, place) => {
    if (!card) return;
    const page = await read(`${find(".when", card).href}&listed=true`).catch((error) => {
      if (!error.cause) throw error;
    });
    return page ? [parts[place], find(".review", page).parentElement] : [parts[place]];
  };
  return (await Promise.all(cards.map(reread))).filter(Boolean);
}

async function update() {
  const page = await read(location.pathname + location.search, { "leeway-known": known.join(" ") });
  if (!page) return;
  const shown = new Map(all("[data-part]").map((part) => [nameOf(part), part]));
  const [who, ...parts] = all("[data-part]", page);
  const names = new Set([who, ...parts].map(nameOf));
  const gone = [...shown.values()].filter((part) => !names.has(nameOf(part)));
  const departed = await readDeparted(gone);

  const places = new Map(all(".review").map((card) => [card.dataset.review, card.offsetTop]));
  known = [who, ...parts].map((part) => part.dataset.version);
  for (const part of gone) if (!find(".review", part)) part.remove();
  for (const [part, current] of departed) {
    // One that is open, and has only moved to another page, can be answered there.
    if (current && find(".closed", current)) replace(part, current);
    else part.remove();
  }
  replace(shown.get("who"), who);
  let next = null;
  for (const part of parts.reverse()) {
    const old = shown.get(nameOf(part));
    if (old) replace(old, part);
    else find("#main").insertBefore(part, next);
    next = old ?? part;
  }
  document.title = page.title;
  showTimes();
  for (const card of all(".review")) {
    const place = places.get(card.dataset.review);
    if (place !== undefined && Math.abs(place - card.offsetTop) > 1) settle(card);
  }
}

/** What a person has opened, typed or scrolled to stays so, unless a review's evidence has changed. */
function replace(part, current) {
  if (part.dataset.version === current.dataset.version || !current.firstChild) return;
  part.dataset.version = current.dataset.version;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const opened = all("details[open][id]", part).map((details) => details.id);
  const scrolled = find(".landmarks", part)?.scrollTop;
  const [card, newCard] = [find(".review", part), find(".review", current)];
  if (card) changeCard(card, newCard);
  else part.replaceChildren(...current.childNodes);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  find(".landmarks", part)?.scrollTo(0, scrolled);
  if (focused) (focused.isConnected ? focused : card)?.focus({ preventScroll: true });
}

function changeCard(card, current) {
  const closes = current.matches(".closed") && !card.matches(".closed");
  const isRevised = card.dataset.revision !== current.dataset.revision;
  const [answers, newAnswers] = [find(".answers", card), find(".answers", current)];
  // Whoever has just approved a call is not offered to dismiss it under the same pointer.
  if (closes && location.pathname === "/") newAnswers?.remove();
  else if (answers && !isRevised && !closes) newAnswers?.replaceWith(answers);
  const unfolded = all(".unfold", card).map((button) => button.ariaExpanded);
  for (const [place, button] of all(".unfold", current).entries()) {
    button.ariaExpanded = unfolded[place] ?? "false";
  }
  for (const kept of [".notice", ".error"]) find(kept, current).replaceWith(find(kept, card));
  card.replaceChildren(...current.childNodes);
  card.classList.toggle("closed", current.matches(".closed"));
  card.dataset.revision = current.dataset.revision;
  if (isRevised && !card.matches(".closed")) {
    const error = find(".error", card).textContent;
    say(card, { notice: "This review has changed. Read it again before you answer.", error });
  }
  if (closes) find(".notice", card).replaceChildren();
  if (isRevised || closes) settle(card);
}

function settle(card) {
  card.classList.add("settling");
  clearTimeout(card.settled);
  card.settled = setTimeout(() => card.classList.remove("settling"), SETTLING_MILLIS);
}

function showTrouble(error) {
  const banner = find("#offline");
  banner.hidden = !error;
  if (error instanceof Lapsed) {
    const link = Object.assign(document.createElement("a"), { textContent: "Sign in again" });
    link.href = location.pathname + location.search;
    banner.replaceChildren("Your sign-in has lapsed, so this page is out of date. ", link);
  } else if (error) {
    banner.textContent = `${error.cause ?? "The console cannot be reached."} This page may be out of date.`;
  }
}

/** One update at a time, so that an older answer never follows a newer. */
export function refresh() {
  latest = latest.then(update).then(() => showTrouble(null), showTrouble);
  return latest;
}

export async function keepCurrent() {
  for (;;) {
    await new Promise((wake) =>
      setTimeout(wake, document.hidden ? HIDDEN_POLL_MILLIS : POLL_MILLIS),
    );
    await refresh();
  }
}
