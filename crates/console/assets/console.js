// The server renders every page. This signs in, sends decisions, and keeps the inbox current.
//
// The token is kept in localStorage, which belongs to this port alone, unlike a cookie.

const POLL_MILLIS = 1000;
const find = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function send(method, path, body, token = localStorage.token) {
  const headers = { "content-type": "application/json" };
  if (token) headers.authorization = `Bearer ${token}`;
  const reply = await fetch(`/api/v1/${path}`, { method, headers, body });
  if (reply.ok) return;
  const problem = await reply.json().catch(() => null);
  throw new Error(problem?.error?.message ?? `the console answered ${reply.status}`);
}

async function page(path) {
  const reply = await fetch(path, { signal: AbortSignal.timeout(15_000) });
  if (!reply.ok) throw new Error(reply.statusText);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

function showError(place, { message }) {
  find(".error", place).textContent = message.charAt(0).toUpperCase() + message.slice(1);
}

// Signing in

async function signIn(token) {
  try {
    await send("POST", "session", null, token);
    localStorage.token = token;
    if (location.pathname === "/sign-in") location.replace("/");
    else location.reload();
  } catch (error) {
    showError(find("#sign-in"), error);
  }
}

async function signOut() {
  localStorage.removeItem("token");
  await send("DELETE", "session");
  location.reload();
}

function followSignInLink() {
  if (location.pathname !== "/sign-in" || !location.hash) return;
  const token = location.hash.slice(1);
  history.replaceState(null, "", "/sign-in");
  signIn(token);
}

// Deciding

/** JSON is passed on as it was typed, since parsing would round a long number. */
function decision(form) {
  const fields = { type: JSON.stringify(form.dataset.type), effect: form.dataset.effect };
  for (const [name, text] of new FormData(form)) {
    fields[name] = JSON.stringify(text);
    if (name !== "args" && name !== "result") continue;
    try {
      JSON.parse(text);
      fields[name] = text;
    } catch (error) {
      if (name === "args") throw new Error(`the arguments are not JSON: ${error.message}`);
    }
  }
  const given = Object.entries(fields).filter(([, json]) => json !== undefined);
  return `{${given.map(([name, json]) => `"${name}":${json}`).join(",")}}`;
}

async function decide(form) {
  const card = form.closest(".review");
  if (card.ariaBusy) return;
  card.ariaBusy = "true";
  try {
    await send("POST", `reviews/${encodeURIComponent(card.dataset.review)}/decision`, decision(form));
    await close(card);
    card.focus();
  } catch (error) {
    showError(card, error);
  } finally {
    card.ariaBusy = null;
  }
}

/** A card keeps its place and its height, so that no other slides under the pointer. */
async function close(card) {
  card.style.minHeight = `${card.offsetHeight}px`;
  card.classList.add("closed");
  find(".error", card).textContent = "";
  const current = await page(find(".when", card).href).catch(() => null);
  const outcome = current ? find(".outcome", current).textContent : "It is no longer open.";
  find(".outcome", card).textContent = outcome;
  if (!outcome) card.classList.remove("closed");
}

function openPanel(card, opener) {
  for (const button of all(".opens", card)) {
    button.ariaExpanded = String(button === opener);
    button.nextElementSibling.hidden = button !== opener;
  }
  // A press on "Approve" in mid-edit would run the call as it was.
  for (const button of all("form:not(.panel) button", card)) button.disabled = opener !== null;
  find(".error", card).textContent = "";
  if (opener) find("textarea, input", opener.nextElementSibling).focus();
}

function cancel(panel) {
  openPanel(panel.closest(".review"), null);
  panel.previousElementSibling.focus();
}

// Keeping current

async function refreshInbox() {
  const current = await page("/");
  showTimes(current);
  const byId = (root) => new Map(all(".review", root).map((card) => [card.dataset.review, card]));
  const [shown, open] = [byId(document), byId(current)];
  for (const [id, card] of open) if (!shown.has(id)) find("#reviews").append(card);
  for (const [id, card] of shown) if (!open.has(id) && !card.matches(".closed")) close(card);
  for (const part of all("[data-live]", current)) {
    const old = document.getElementById(part.id);
    if (!old.isEqualNode(part)) old.replaceChildren(...part.childNodes);
  }
  document.title = current.title;
}

async function keepInboxCurrent() {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, POLL_MILLIS));
    find("#offline").hidden = await refreshInbox().then(() => true, () => false);
  }
}

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return seconds > 5 ? "within a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / length), unit);
}

function showTimes(root = document) {
  const styles = {
    ago,
    clock: (date) => date.toLocaleTimeString([], { hourCycle: "h23" }),
    day: (date) => date.toLocaleString([], { month: "short", day: "numeric", hour: "numeric" }),
  };
  for (const time of all("time", root)) {
    const date = new Date(time.dateTime);
    time.textContent = styles[time.dataset.style](date);
    time.title = date.toLocaleString();
  }
}

// Wiring

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.role === "search") return;
  event.preventDefault();
  if (form.id === "sign-in") signIn(form.token.value.trim());
  else decide(form);
});

document.addEventListener("click", ({ target }) => {
  if (target.id === "sign-out") signOut();
  if (target.matches(".opens")) openPanel(target.closest(".review"), target);
  if (target.matches(".cancel")) cancel(target.form);
});

document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  const panel = target.closest(".panel");
  if (panel && key === "Escape") cancel(panel);
  if (panel && key === "Enter" && (ctrlKey || metaKey)) panel.requestSubmit();
  if (target.matches("input, textarea") || ctrlKey || metaKey || altKey) return;
  const [step, cards] = [{ j: 1, k: -1 }[key], all(".review")];
  if (step) cards[Math.max(cards.indexOf(target.closest(".review")) + step, 0)]?.focus();
});

addEventListener("hashchange", followSignInLink);
followSignInLink();
showTimes();
setInterval(showTimes, 30_000);
if (find("#reviews")) keepInboxCurrent();
