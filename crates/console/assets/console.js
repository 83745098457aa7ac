// The server renders every page. This passes each event to the module that deals with it.

import { keepCurrent } from "./live.js";
import { giveOrder, offerOrder } from "./orders.js";
import { all, find, showTimes } from "./page.js";
import { cancel, decide, openPanel, preview } from "./reviews.js";
import { followSignInLink, signIn, signOut } from "./session.js";

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.role === "search") return;
  event.preventDefault();
  if (form.id === "sign-in") signIn(form.token.value.trim());
  else if (form.closest("#order")) giveOrder(form);
  else decide(form);
});

document.addEventListener("click", ({ target }) => {
  if (target.id === "sign-out") signOut();
  if (target.matches(".opens")) openPanel(target.closest(".review"), target);
  if (target.matches(".cancel")) cancel(target.form);
  if (target.matches(".unfold")) target.ariaExpanded = String(target.ariaExpanded !== "true");
  if (target.matches("button[data-order]")) offerOrder(target);
  if (target.matches(".dismiss")) find("#order").close();
});

document.addEventListener("input", ({ target }) => target.form && preview(target.form));

document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  const panel = target.closest(".answers")?.querySelector(".panel:not([hidden])");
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
if (find("[data-live]")) keepCurrent();
