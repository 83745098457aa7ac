/** Labels, and keys and limits that hold across runs and processes. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { InvalidCall, NeedsReview, type Supervisor, type ToolOptions } from "leeway-ai";
import { beside, execute, inMemory, newFolder, only } from "./rig.mjs";

type Order = { order: string; amount?: number };

const ONCE = { effect: "irreversible", key: "order", scope: "store" } as const;
const REFUNDER = [process.execPath, beside("refunder.mjs")];

function shop(supervisor: Supervisor, options: ToolOptions<Order, string> = {}) {
  const refunds: string[] = [];
  const code = ({ order }: Order) => `refund ${refunds.push(order)}`;
  return { refund: supervisor.tool("refund", { ...ONCE, ...options }, code), refunds };
}

/** What three workers were told, and what the bank did. */
async function race(ordersOf: (worker: string) => string[]) {
  const folder = newFolder();
  const start = (name: string) => execute(folder, [...REFUNDER, name, "3", ...ordersOf(name)]);
  const told = await Promise.all(["x", "y", "z"].map(start));
  return { told, bank: readFileSync(join(folder, "bank"), "utf8").trim().split("\n") };
}

/** A supervisor on a store where a worker was killed while it refunded `o-1`. */
async function afterAKill(): Promise<Supervisor> {
  const folder = newFolder();
  await execute(folder, [...REFUNDER, "dead", "1", "o-1"], "SIGKILL");
  return inMemory({ store: `sqlite:///${folder}/leeway.db` });
}

test("racing processes refund each order once, and all get its result", async () => {
  const { told, bank } = await race(() => [..."abcde"]);
  assert.deepEqual(bank, [..."abcde"]);
  assert.equal(new Set(told).size, 1);
});

test("racing processes fill a limit exactly", async () => {
  const { told, bank } = await race((worker) => [..."abcde"].map((order) => worker + order));
  assert.equal(bank.length, 7);
  assert.equal(told.join().match(/daily/g)?.length, 8);
});

test("another run's result comes with a note, whichever tool of the operation asks", async () => {
  const supervisor = inMemory();
  const shared = { operation: "refund", normalize: ["case", "punctuation"] } as const;
  const { refund } = shop(supervisor, shared);
  supervisor.tool("by_hand", { ...ONCE, ...shared }, (_: Order) => "by hand");
  await supervisor.run("first", () => refund({ order: "O-1" }));
  const call = { tool: "by_hand", arguments: { order: "#o-1" } };
  const reply = await supervisor.run((run) => run.dispatch(call));
  assert.deepEqual([reply.result, reply.source, reply.firstRun], ["refund 1", "replayed", "first"]);
  assert.match(reply.text, /^refund 1\n\n\[/);
});

test("a label is a scope, and stays with its run", async () => {
  const supervisor = inMemory();
  const { refund, refunds } = shop(supervisor, { scope: "tenant" });
  for (const [id, tenant] of Object.entries({ a: "acme", b: "acme", c: "bolt" })) {
    await supervisor.run(id, { labels: { tenant } }, () => refund({ order: "o-1" }));
  }
  assert.equal(refunds.length, 2);
  const labels = await supervisor.run("c", { labels: { user_id: "ann" } }, (run) => run.labels);
  assert.deepEqual(labels, { tenant: "bolt", user_id: "ann" });
  assert.deepEqual((await supervisor.runs())[0]?.labels, labels);
  await assert.rejects(
    supervisor.run(() => refund({ order: "o-1" })),
    InvalidCall,
  );
});

test("a key is free once it has been kept long enough", async () => {
  const supervisor = inMemory();
  const { refund } = shop(supervisor, { keepKeyMs: 1 });
  await supervisor.run(() => refund({ order: "o-1" }));
  await setTimeout(10);
  assert.equal(await supervisor.run(() => refund({ order: "o-1" })), "refund 2");
});

test("a person releases a key", async () => {
  const supervisor = inMemory();
  const { refund } = shop(supervisor);
  await supervisor.run("first", () => refund({ order: "o-1" }));
  const key = await supervisor.keyId("refund", { order: "o-1" });
  assert.deepEqual(await supervisor.keysOf("first"), {
    [key]: await only(supervisor.effects("first")),
  });
  await supervisor.releaseKey(key, { by: "ann", why: "it bounced" });
  assert.equal(await supervisor.run(() => refund({ order: "o-1" })), "refund 2");
});

test("an unknown outcome holds the key for every run", async () => {
  const supervisor = await afterAKill();
  const { refund } = shop(supervisor);
  const call = () => supervisor.run("next", () => refund({ order: "o-1", amount: 0.1 }));
  const needs = await call().catch((error) => error);
  assert(needs instanceof NeedsReview);
  assert.equal(needs.review.run, "dead");
  await supervisor.resolve(needs.review, { resolution: "happened", result: "found at the bank" });
  assert.equal(await call(), "found at the bank");
});

test("a hook that settles another run's effect is in that run", async () => {
  const supervisor = await afterAKill();
  const lookUp = supervisor.tool("look_up", {}, (it: { region?: string }) => `in ${it.region}`);
  const { refund } = shop(supervisor, { reconcile: (_, { run }) => lookUp(run.labels) });
  const options = { labels: { region: "us" } };
  assert.equal(
    await supervisor.run("next", options, () => refund({ order: "o-1", amount: 0.1 })),
    "in eu",
  );
  assert.deepEqual(
    (await supervisor.effects("dead")).map((it) => it.tool),
    ["refund", "look_up"],
  );
  await supervisor.run("dead", () => {});
});

test("a function never runs under a looser scope, or with less hidden, than it declared", async () => {
  for (const looser of [{ scope: "run", redact: "amount" }, {}]) {
    const supervisor = inMemory();
    const { refund } = shop(supervisor, { redact: "amount" });
    shop(supervisor, looser);
    await assert.rejects(
      supervisor.run(() => refund({ order: "o-1" })),
      /declared again/,
    );
  }
});
