// Answering a review.

import { refresh } from "./live.js";
import { all, find, say } from "./page.js";
import { NoAnswer, send } from "./session.js";

/** JSON is passed on as it was typed, since parsing would round a long number. */
function asTyped(text, what) {
  try {
    JSON.parse(text);
    return text;
  } catch (error) {
    throw new Error(`${what} not JSON: ${error.message}`);
  }
}

function resultOf({ result, format }) {
  if (!result.value.trim()) return "null";
  return format.value === "text"
    ? JSON.stringify(result.value)
    : asTyped(result.value, "the result is");
}

function decisionOf(form, card) {
  const { args, message, result } = form.elements;
  const fields = {
    type: JSON.stringify(form.dataset.type),
    effect: form.dataset.effect,
    revision: card.dataset.revision,
    why: JSON.stringify(find(".why", card).value),
    message: message && JSON.stringify(message.value),
    args: args && asTyped(args.value, "the arguments are"),
    result: result && resultOf(form.elements),
  };
  const given = Object.entries(fields).filter(([, json]) => json !== undefined);
  return `{${given.map(([name, json]) => `"${name}":${json}`).join(",")}}`;
}

/** Says what the agent would get. */
export function preview(form) {
  const output = find(".preview", form);
  if (!output) return;
  try {
    const json = resultOf(form.elements).trim();
    const kinds = {
      '"': "the text",
      "{": "the object",
      "[": "the list",
      n: "no result:",
      t: "the value",
      f: "the value",
    };
    output.value = `The agent gets ${kinds[json[0]] ?? "the number"} ${json.replace(/\s+/g, " ").slice(0, 120)}`;
  } catch ({ message }) {
    output.value = message.replace("the", "The");
  }
}

/** A second answer is sent even while the first is on its way, and the store takes only one. */
export async function decide(form) {
  const card = form.closest(".review");
  if (form.ariaBusy || card.matches(".settling")) return;
  const label = `“${find("button", form).textContent}”`;
  form.ariaBusy = "true";
  try {
    const body = decisionOf(form, card);
    say(card, { notice: `Sending ${label}…` });
    await send("POST", `reviews/${encodeURIComponent(card.dataset.review)}/decision`, body);
    card.classList.add("taken");
    find(".notice", card).textContent = `${label} was taken.`;
    card.focus({ preventScroll: true });
  } catch (error) {
    const fate = error instanceof NoAnswer ? "may or may not have been taken" : "was not taken";
    card.classList.remove("taken");
    say(card, { error: `${label} ${fate}: ${error.message}` });
  }
  await refresh();
  form.ariaBusy = null;
}

export function openPanel(card, opener) {
  for (const button of all(".opens", card)) {
    button.ariaExpanded = String(button === opener);
    button.nextElementSibling.hidden = button !== opener;
  }
  // A press on "Approve" in mid-edit would run the call as it was.
  for (const button of all("form:not(.panel) button", card)) button.disabled = opener !== null;
  find(".error", card).textContent = "";
  if (!opener) return;
  preview(opener.nextElementSibling);
  (find("textarea", opener.nextElementSibling) ?? find(".why", card)).focus();
}

export function cancel(panel) {
  openPanel(panel.closest(".review"), null);
  panel.previousElementSibling.focus();
}
