/** Orders, redaction and erasure. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  InvalidSetting,
  KeyHeld,
  NeedsReview,
  RunErased,
  type Runs,
  retry,
  Supervisor,
  type SupervisorOptions,
} from "leeway-ai";
import { z } from "zod";
import { bank, INVOICE, inMemory, newFolder, only } from "./rig.mjs";

const ACME = { tenant: "acme" };
const IBAN = "DE89370400440532013000";

function onDisk(options: SupervisorOptions = {}) {
  const folder = newFolder();
  const supervisor = new Supervisor({ store: `sqlite:///${folder}/leeway.db`, ...options });
  const stored = () =>
    readdirSync(folder)
      .map((it) => readFileSync(join(folder, it)))
      .join();
  return { supervisor, stored };
}

for (const [kind, name] of [
  ["pause", "Paused"],
  ["stop", "Stopped"],
] as const) {
  test(`\`${kind}\` holds for tools and the model until it is lifted`, async () => {
    for (const runs of ["chat", { label: ACME }, { all: true }] satisfies Runs[]) {
      const { supervisor, pay } = bank({ middleware: [retry({ firstDelayMs: 600_000 })] });
      await supervisor.run("chat", { labels: ACME }, async (run) => {
        const order = await supervisor[kind](runs, { by: "ann", why: "an incident" });
        assert(order.at instanceof Date);
        assert.deepEqual(await run.halted(), order);
        assert.deepEqual(await supervisor.orders(), [order]);
        const refused = { name, order, message: /an incident/ };
        await assert.rejects(pay(INVOICE), refused);
        await assert.rejects(
          run.callModel({}, () => "called"),
          refused,
        );
        assert.deepEqual(await supervisor.resume(runs), [order]);
        assert.deepEqual([await run.halted(), await pay(INVOICE)], [null, "receipt 1"]);
      });
    }
  });
}

test("a patient run sits out a pause", async () => {
  const { supervisor, pay, paid } = bank();
  await supervisor.pause({ all: true });
  const paying = supervisor.run("chat", { waitMs: 60_000 }, () => pay(INVOICE));
  await setTimeout(50);
  assert.deepEqual(paid, []);
  await supervisor.resume({ all: true });
  assert.equal(await paying, "receipt 1");
});

test("an order must say whom it is for", async () => {
  const supervisor = inMemory();
  for (const runs of [
    undefined,
    {},
    { all: false },
    ACME,
    { label: {} },
    { label: ACME, all: true },
  ]) {
    await assert.rejects(supervisor.pause(runs as Runs), InvalidSetting);
  }
  await assert.rejects(supervisor.erase({ all: true } as never), InvalidSetting);
});

test("a message comes once, beside the next result", async () => {
  const { supervisor, pay } = bank();
  await supervisor.run("chat", async (run) => {
    await supervisor.withdraw(await supervisor.tell("chat", "Never mind."));
    await supervisor.tell("chat", "Be brief.", { by: "ann" });
    const reply = await run.dispatch({ tool: "pay", arguments: INVOICE });
    assert.equal(reply.text, `receipt 1\n\n${await only([...reply.messages])}`);
    await supervisor.tell({ all: true }, "Be kind.");
    await pay({ invoice: "inv-8", amount: 1 });
    assert.deepEqual(
      run.messages.map((it) => it.split(": ").at(-1)),
      ["Be brief.", "Be kind."],
    );
  });
});

test("redacted values reach the tool and its caller, and never the store", async () => {
  const { supervisor, stored } = onDisk({ interruptOn: { pay: true }, privacy: { goals: "none" } });
  const schema = z.object({ iban: z.string().toUpperCase(), amount: z.number() });
  const options = {
    effect: "irreversible",
    redact: "iban",
    redactResult: "token",
    schema,
  } as const;
  const pay = supervisor.tool("pay", options, ({ iban, amount }) => ({ token: iban, amount }));
  const payment = { iban: IBAN.toLowerCase(), amount: 900 };
  await supervisor.run("chat", { goal: "refund the blue kettle" }, async () => {
    const needs = await pay(payment).catch((error) => error);
    assert(needs instanceof NeedsReview);
    await supervisor.edit(needs.review, { ...needs.review.arguments, amount: 450 });
    assert.deepEqual(await pay(payment), { token: IBAN, amount: 450 });
  });
  assert.match(stored(), /"amount":450/);
  assert.doesNotMatch(stored(), new RegExp(`${IBAN}|kettle`, "i"));
});

test("an erased run is gone, and its key still holds", async () => {
  const { supervisor, stored } = onDisk();
  const options = { effect: "irreversible", key: "order", scope: "store" } as const;
  const refund = supervisor.tool("refund", options, (_: { order: string }) => "to Ann Example");
  await supervisor.run("chat", { labels: ACME }, async () => {
    await refund({ order: "o-1" });
    await assert.rejects(supervisor.erase({ label: ACME }), { name: "RunBusy" });
  });
  assert.deepEqual(await supervisor.erase({ label: ACME }, { by: "dpo" }), ["chat"]);
  assert.doesNotMatch(stored(), /Ann Example/);
  assert((await only(supervisor.runs())).erased);
  await assert.rejects(supervisor.open("chat"), RunErased);
  const held = await supervisor.run(() => refund({ order: "o-1" })).catch((error) => error);
  assert(held instanceof KeyHeld && held.isDone);
  await supervisor.releaseKey(held.key);
  assert.equal(await supervisor.run(() => refund({ order: "o-1" })), "to Ann Example");
});
