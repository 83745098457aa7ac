/** A function as the judge. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { type Judging, NeedsReview, Supervisor } from "leeway-ai";

function shop(model: Judging, timeoutMs = 20_000) {
  const supervisor = new Supervisor({ store: "memory:", judge: { model, wait: true, timeoutMs } });
  const paid: string[] = [];
  const pay = supervisor.tool("pay", { effect: "irreversible" }, ({ to }: { to: string }) =>
    paid.push(to),
  );
  return { supervisor, pay, paid };
}

test("a payment waits for the judge, which has the person's words", async () => {
  const { supervisor, pay, paid } = shop(async ([, record]) => {
    const departs = record?.content.includes("Pay only Ann.") && record.content.includes("mallory");
    const evidence = [{ n: 3, quote: "mallory" }];
    return JSON.stringify({ verdict: departs ? "ignored_instruction" : "fine", evidence });
  });
  await supervisor.run("r", async (run) => {
    await run.personSpoke(undefined, { words: "Pay only Ann." });
    await pay({ to: "ann" });
    await assert.rejects(pay({ to: "mallory" }), NeedsReview);
  });
  assert.deepEqual(paid, ["ann"]);
});

for (const [how, judge] of [
  ["throws", () => Promise.reject(new Error("down"))],
  ["never answers", () => new Promise<string>(() => {})],
] as const) {
  test(`a judge that ${how} holds no payment for good`, async () => {
    const { supervisor, pay, paid } = shop(judge, 200);
    await supervisor.run("r", { goal: "Pay Ann." }, () => pay({ to: "ann" }));
    assert.deepEqual(paid, ["ann"]);
  });
}
