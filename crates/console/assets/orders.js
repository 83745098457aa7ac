// Giving an order, in a dialog that names whom it is for.

import { refresh } from "./live.js";
import { find, say } from "./page.js";
import { NoAnswer, send } from "./session.js";

export function offerOrder(button) {
  const dialog = find("#order");
  const form = find("form", dialog);
  const { order, verb } = button.dataset;
  const { target = "", name } = button.closest(".orders").dataset;
  Object.assign(form.dataset, { order, target });
  form.reset();
  form.elements.text.disabled = find(".message", form).hidden = order !== "tell";
  find("h2", form).textContent = `${verb} ${name}`;
  say(form);
  dialog.showModal();
}

export async function giveOrder(form) {
  if (form.ariaBusy) return;
  const { order, target } = form.dataset;
  const body = {
    ...Object.fromEntries(new FormData(form)),
    target: target ? JSON.parse(target) : undefined,
  };
  form.ariaBusy = "true";
  say(form, { notice: "Sending…" });
  try {
    await send("POST", `orders/${order}`, JSON.stringify(body));
    find("#order").close();
  } catch (error) {
    const fate = error instanceof NoAnswer ? "may or may not have been given" : "was not given";
    say(form, { error: `the order ${fate}: ${error.message}` });
  }
  form.ariaBusy = null;
  await refresh();
}
