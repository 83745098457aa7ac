/** Rules, limits, roles, and the life of an approval. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  DecisionError,
  Denied,
  InvalidSetting,
  NeedsReview,
  Rejected,
  type SupervisorOptions,
} from "leeway-ai";
import { bank, inMemory, newFolder, only } from "./rig.mjs";

const LARGE = { name: "large", tool: "pay", when: "args.amount > 500" };
const PAYMENT = { invoice: "inv-7", amount: 900 };
const TWO_OF_FINANCE: SupervisorOptions = {
  rules: [{ ...LARGE, then: "ask", role: "finance", people: 2 }],
  roles: { finance: ["ann", "bob", "cy"] },
};

async function asked({ supervisor, pay }: ReturnType<typeof bank>, run = "march") {
  const needs = await supervisor.run(run, () => pay(PAYMENT)).catch((error) => error);
  assert(needs instanceof NeedsReview, String(needs));
  return needs.review;
}

test("a denial names its rule, unless that is only observed", async () => {
  const rules = [{ ...LARGE, then: "deny", why: "Ask finance." }] as const;
  const { supervisor, pay } = bank({ rules });
  const denied = { name: "Denied", code: "denied", rule: "large", message: /Ask finance/ };
  await assert.rejects(
    supervisor.run(() => pay(PAYMENT)),
    denied,
  );
  const observed = bank({ rules, observeOnly: true });
  assert.equal(await observed.supervisor.run(() => observed.pay(PAYMENT)), "receipt 1");
});

test("a limit's `max` keeps every digit", async () => {
  const max = 10n ** 30n + 1n;
  const supervisor = inMemory({ limits: [{ name: "cap", tool: "pay", sum: "args.wei", max }] });
  const pay = supervisor.tool("pay", {}, (_: { wei: bigint }) => "paid");
  await supervisor.run(async () => {
    await pay({ wei: max });
    await assert.rejects(pay({ wei: 1n }), Denied);
  });
});

test("a wrong setting is named as it was written", async () => {
  const wrong: [object, RegExp][] = [
    [{ rules: LARGE }, /`rules` must be a list/],
    [{ rules: [{ ...LARGE, then: "ask", onExpiry: "shrug" }] }, /`rules\[0\].onExpiry` must be/],
    [{ limits: [{ ...LARGE, max: 1, windowMs: 0 }] }, /`windowMs` must be/],
    [{ limits: [{ ...LARGE, max: -1n }] }, /`limits\[0\].max` must be a number/],
    [
      { approvals: { refuseChannel: [] } },
      /`approvals.refuseChannel` is unknown.*`refuseChannels`/,
    ],
    [{ observeOnly: "yes" }, /`observeOnly` must be true or false/],
  ];
  for (const [options, message] of wrong) {
    await assert.rejects(async () => bank(options).supervisor.ready(), {
      name: "InvalidSetting",
      message,
    });
  }
});

test("a call can be tried, with labels", async () => {
  const { supervisor } = bank({
    rules: [{ ...LARGE, when: "labels.plan == 'free'", then: "deny" }],
    limits: [{ name: "cap", tool: "pay", sum: "args.amount", max: 1000 }],
  });
  const free = await supervisor.tryCall("pay", PAYMENT, { labels: { plan: "free" } });
  assert.deepEqual([free.verdict, free.matches[0]?.rule], ["deny", "large"]);
  assert.deepEqual(await supervisor.tryCall("pay", PAYMENT, { labels: { plan: "paid" } }), {
    verdict: "allow",
    matches: [],
    spends: [{ limit: "cap", per: null, amount: "900", max: "1000" }],
  });
});

test("new rules are taken up, and broken ones are not", async () => {
  const config = join(newFolder(), "rules.toml");
  const rule = (then: string) => `[[rules]]\nname = "closed"\ntool = "pay"\nthen = "${then}"\n`;
  writeFileSync(config, "# None yet.\n");
  const { supervisor, pay } = bank({ config });
  await supervisor.ready();
  writeFileSync(config, rule("deny"));
  assert.deepEqual(await supervisor.reload(), { changed: ["rules"], needsRestart: [] });
  writeFileSync(config, rule("allow"));
  await assert.rejects(supervisor.reload(), InvalidSetting);
  await assert.rejects(
    supervisor.run(() => pay(PAYMENT)),
    Denied,
  );
});

test("a review says who has approved, and who still must", async () => {
  const world = bank(TWO_OF_FINANCE);
  const { supervisor, pay } = world;
  const { id } = await asked(world);
  await assert.rejects(supervisor.approve(id, { by: "ann", channel: "chat" }), DecisionError);
  await supervisor.approve(id, { by: "ann" });
  await assert.rejects(supervisor.approve(id, { by: "ann" }), DecisionError);
  const { status, approvedBy, stillNeeded } = await supervisor.review(id);
  assert.deepEqual([status, approvedBy], ["open", ["ann"]]);
  assert.deepEqual(stillNeeded, [
    { rule: "large", people: 1, role: "finance", members: ["bob", "cy"], escalateTo: null },
  ]);
  await supervisor.approve(id, { by: "bob" });
  assert.equal((await supervisor.review(id)).decision, "approve");
  assert.equal(await supervisor.run("march", () => pay(PAYMENT)), "receipt 1");
});

test("a supervisor can refuse every answer from a chat", async () => {
  const world = bank({ interruptOn: { pay: true }, approvals: { refuseChannels: ["chat"] } });
  await assert.rejects(world.supervisor.approve(await asked(world), { channel: "chat" }), /chat/);
});

test("an expiry that rejects wakes the worker", async () => {
  const world = bank({ rules: [{ ...LARGE, then: "ask", expiresMs: 50, onExpiry: "reject" }] });
  await asked(world);
  const { run, status } = await only(world.supervisor.waitForDecisions());
  assert.equal(status, "expired");
  await assert.rejects(
    world.supervisor.run(run, () => world.pay(PAYMENT)),
    Rejected,
  );
});

test("a wait for decisions ends with them, its time or its signal", async () => {
  const world = bank({ interruptOn: { pay: true } });
  const { supervisor } = world;
  const [march, april] = [await asked(world), await asked(world, "april")];
  const controller = new AbortController();
  const givenUp = supervisor.waitForDecisions({ run: "april", signal: controller.signal });
  const both = supervisor.waitForDecisions({ reviews: [march, april.id] });
  assert.deepEqual(await supervisor.waitForDecisions({ timeoutMs: 0 }), []);
  await supervisor.approve(march);
  const partly = supervisor.waitForDecisions({ reviews: [march, april], timeoutMs: 10 });
  assert.equal((await only(partly)).id, march.id);
  controller.abort(new RangeError());
  await assert.rejects(givenUp, RangeError);
  await supervisor.reject(april);
  assert.deepEqual(
    (await both).map((it) => it.decision),
    ["approve", "reject"],
  );
  await assert.rejects(supervisor.waitForDecisions({ timeoutMs: Number.NaN }), InvalidSetting);
});

test("an approved call that was never made is listed until it is dismissed", async () => {
  const world = bank({ interruptOn: { pay: true } });
  const review = await asked(world);
  await world.supervisor.approve(review);
  assert.equal((await only(world.supervisor.unmadeCalls())).id, review.id);
  await world.supervisor.dismiss(review, { by: "ann" });
  assert.deepEqual(await world.supervisor.unmadeCalls(), []);
});

test("the preset and rules about commands hold for a program's shell", async () => {
  const rules = [{ name: "no-clean", command: "git clean", then: "deny" }] as const;
  const supervisor = inMemory({ presets: ["coding"], rules });
  const result = "https://github.com/acme/shop/issues/7";
  const shell = supervisor.tool("shell", {}, (_: { command: string }) => result);
  const run = (command: string) => supervisor.run(() => shell({ command }));
  assert.equal(await run("gh issue create -R acme/shop -t Crash"), result);
  await assert.rejects(run("gh issue create -t crash -R acme/shop"), { name: "Duplicate", result });
  await assert.rejects(run("cd app && git clean -fd"), Denied);
  await assert.rejects(run("git -C app push --force"), NeedsReview);
});
