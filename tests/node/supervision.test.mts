import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  type Alarm,
  AuditError,
  CallLimitReached,
  callLimit,
  DecisionError,
  Detector,
  LoopBlocked,
  type Middleware,
  mustacheSchema,
  NeedsReview,
  NotApplied,
  Refused,
  retry,
  type Supervisor,
  verifyAudit,
} from "leeway-ai";
import { bank, gate, INVOICE, inMemory, newFolder, only } from "./rig.mjs";

async function nextReview(supervisor: Supervisor) {
  for (;;) {
    const [review] = await supervisor.reviews();
    if (review) return review;
  }
}

test("a call waits for a person, and runs as they edited it", async () => {
  const description = async ({ arguments: { amount } }: { arguments: Record<string, unknown> }) =>
    `Pay ${amount}?`;
  const { supervisor, paid } = bank({
    interruptOn: { pay: { when: "amount > 100", description } },
  });
  const reply = supervisor.run("r", { waitMs: Infinity }, (run) =>
    run.dispatch({ tool: "pay", arguments: INVOICE }),
  );
  const review = await nextReview(supervisor);
  assert.equal(review.details.description, "Pay 120?");
  await supervisor.edit(review, { ...INVOICE, amount: 50 }, { by: "finance" });
  assert.deepEqual([(await reply).edited?.arguments.amount, paid], [50, [50]]);
  assert.equal((await supervisor.review(review.id)).decidedBy, "finance");
  await assert.rejects(supervisor.approve(review), DecisionError);
});

test("a signal ends a wait for a person, or for a lease", async () => {
  const [{ supervisor, pay }, controller] = [
    bank({ interruptOn: { pay: true } }),
    new AbortController(),
  ];
  const { signal } = controller;
  const waiting = supervisor.run("r", { waitMs: Infinity, signal }, () => pay(INVOICE));
  const other = await supervisor.open("other");
  const opening = supervisor.open("other", { waitForLeaseMs: Infinity, signal });
  await nextReview(supervisor);
  controller.abort(new Error("enough"));
  await Promise.all([assert.rejects(waiting, /enough/), assert.rejects(opening, /enough/)]);
  await other.close();
});

test("a turn's approvals are asked at once", async () => {
  const { supervisor, paid } = bank({
    interruptOn: { pay: { allowedDecisions: ["approve", "respond"] } },
  });
  const calls = ["a", "b"].map((id) => ({
    tool: "pay",
    arguments: { invoice: id, amount: 1 },
    id,
  }));
  await supervisor.run(async (run) => {
    const { reviews, reviewConfigs } = await run.requestApprovals(calls);
    assert.deepEqual(reviewConfigs[1]?.allowedDecisions, ["approve", "respond"]);
    await supervisor.decide(reviews, [
      { type: "approve" },
      { type: "respond", message: "by hand" },
    ]);
    const replies = await Promise.all(calls.map((call) => run.dispatch(call)));
    assert.deepEqual(
      replies.map((it) => [it.source, it.result]),
      [
        ["tool", "receipt 1"],
        ["person", "by hand"],
      ],
    );
  });
  assert.deepEqual(paid, [1]);
});

test("a condition that fails, or answers nothing, lets no call through", async () => {
  for (const when of [() => Promise.reject(new Error("no rates")), () => undefined as never]) {
    const { supervisor, pay, paid } = bank({ interruptOn: { pay: { when } } });
    await assert.rejects(
      supervisor.run(() => pay(INVOICE)),
      { code: "policy_failed" },
    );
    assert.deepEqual(paid, []);
  }
});

test("requests that wait in Rust hold up neither each other nor libuv's threads", async () => {
  const [count, everyone] = [12, gate()];
  let waiting = 0;
  const when = async () => {
    if (++waiting === count) await readFile(new URL(import.meta.url)).then(everyone.open);
    await everyone.opened;
    return false;
  };
  const { supervisor, pay, paid } = bank({ interruptOn: { pay: { when } } });
  await Promise.all(Array.from({ length: count }, () => supervisor.run(() => pay(INVOICE))));
  assert.equal(paid.length, count);
});

test("middleware nests in order, and may change or answer a call", async () => {
  const halve: Middleware = {
    wrapToolCall: (request, handler) =>
      handler({ ...request, arguments: { ...request.arguments, amount: 60 } }),
  };
  const shout: Middleware = {
    wrapToolCall: async (request, handler) => (await handler(request)).text.toUpperCase(),
  };
  const { supervisor, pay, paid } = bank({ middleware: [shout, callLimit(1), halve] });
  await supervisor.run(async () => {
    assert.deepEqual([await pay(INVOICE), paid], ["RECEIPT 1", [60]]);
    await assert.rejects(pay(INVOICE), CallLimitReached);
  });
});

test("a retry repeats only what is known not to have happened", async () => {
  const supervisor = inMemory({ middleware: [retry({ retries: 5, firstDelayMs: 1 })] });
  const errors = [
    new NotApplied("busy"),
    new NotApplied("busy"),
    new Error("reset"),
    new Error("never"),
  ];
  const pay = supervisor.tool("pay", { effect: "irreversible" }, () =>
    Promise.reject(errors.shift()),
  );
  await supervisor.run(async (run) => {
    await assert.rejects(
      pay({}),
      (error) => error instanceof NeedsReview || String(error).includes("reset"),
    );
    assert.equal(errors.length, 1);
    assert.equal(
      await run.callModel("hi", (body) => (errors.pop() ? Promise.reject(new Error("529")) : body)),
      "hi",
    );
  });
});

test("an emulated tool does not run", async () => {
  const { supervisor, pay, paid } = bank({
    emulate: {
      model: async ({ arguments: { invoice }, earlier }) =>
        `${invoice} after ${earlier.map((it) => it.tool)}`,
    },
  });
  await supervisor.run(async () => {
    await pay(INVOICE);
    assert.deepEqual([await pay({ invoice: "inv-8", amount: 1 }), paid], ["inv-8 after pay", []]);
  });
});

test("alarms reach `onAlarm` and the model, with the tool's own advice", async () => {
  const heard: Alarm[] = [];
  const supervisor = inMemory({
    advice: { search: "Drop {{query}}." },
    onAlarm: (it) => heard.push(it),
  });
  supervisor.tool("search", { inferFrom: { httpMethod: "GET" } }, () => "No results.");
  await supervisor.run(async (run) => {
    let told = "";
    while (heard.length === 0)
      told = (await run.dispatch({ tool: "search", arguments: { query: "cats" } })).text;
    assert.match(told, /^No results\.\n.*Drop cats\./s);
    assert.deepEqual([run.alarms, await run.effects()], [heard, []]);
  });
});

test("a refusal that repeats is one alarm for each level", async () => {
  const heard: string[] = [];
  const supervisor = inMemory({ onAlarm: (it) => heard.push(it.level) });
  supervisor.tool("pay", { effect: "irreversible" }, () => "Paid.");
  supervisor.tool("search", { effect: "read_only" }, () => "No results.");
  const calls = [
    { tool: "search", arguments: { query: "cats" } },
    { tool: "pay", arguments: INVOICE },
  ];
  for (const call of calls) {
    await supervisor.run(async (run) => {
      let last: unknown;
      for (let lap = 0; lap < 30; lap++) last = await run.dispatch(call).catch((error) => error);
      assert.ok(last instanceof Refused);
      assert.deepEqual([last.alarm?.level, last.alarm?.ongoing], ["stop", true]);
      assert.deepEqual(heard.splice(0), ["nudge", "block", "stop"]);
      assert.equal(run.alarms.length, 3);
    });
  }
});

test("a detector guards a function, and compares thoughts through an async embedder", async () => {
  const search = new Detector().guard("search", (_: { query: string }) => "No results.");
  await assert.rejects(async () => {
    for (let lap = 0; lap < 20; lap++) await search({ query: "cats" });
  }, LoopBlocked);

  const embedded: string[] = [];
  const detector = new Detector({
    streak: 2,
    async embedder(text) {
      await setImmediate(embedded.push(text));
      return new Float32Array([1, 0]);
    },
  });
  const thoughts = [
    "I should look for the refund policy now",
    "Perhaps a handbook covers money given back",
    "Let me check what rules on returns say",
    "Reimbursement terms must be written somewhere",
    "Time to find how customers are repaid",
  ];
  async function kinds(it: Detector) {
    const alarms = thoughts.map((thought, page) =>
      it.record("read", { page }, "The archive has no document on that subject.", { thought }),
    );
    return (await Promise.all(alarms)).map((alarm) => alarm?.kind);
  }
  assert((await kinds(detector)).includes("repeated_thought"));
  assert(!(await kinds(new Detector({ streak: 2 }))).includes("repeated_thought"));
  assert.equal(new Set(embedded).size, embedded.length);
});

test("a detector leaves a slow call alone until its patience runs out", async () => {
  async function firstAlarm(durationMs: number, options = {}) {
    const detector = new Detector({ patienceSecs: 600, ...options });
    const poll = () => detector.record("job", {}, "In the pipeline.", { durationMs });
    return (await Promise.all(Array.from({ length: 30 }, poll))).findIndex(Boolean);
  }
  assert([3, 4, 5].includes(await firstAlarm(30)));
  assert([19, 20, 21].includes(await firstAlarm(30_000)));
  assert.equal(await firstAlarm(30_000, { signs: { endless_wait: false } }), -1);
  for (const bad of [-1, Number.NaN]) await assert.rejects(firstAlarm(bad), /`durationMs` must be/);
});

test("a new task clears the loop checks, and allows no repeat", async () => {
  const supervisor = inMemory();
  const pay = supervisor.tool("pay", { effect: "irreversible" }, () => "receipt");
  supervisor.tool("inbox", { effect: "read_only" }, () => "No results.");
  await supervisor.run("r", async (run) => {
    await pay({});
    for (let tick = 0; tick < 12; tick++) {
      await run.newTask();
      await run.call("inbox", {});
    }
    assert.deepEqual(run.alarms, []);
    await assert.rejects(pay({}), { code: "duplicate" });
  });
});

test("a harness takes a similarity, subgoals and a new ground", async () => {
  await inMemory({ drift: { goalMin: 0.4 } }).run("r", { goal: "fix the parser" }, async (run) => {
    const harness = await run.harness({
      similarity: async (goal) => (goal.includes("logo") ? 0 : 1),
    });
    assert.equal((await harness.check({ goal: "mend the tokenizer" })).drifting, false);
    assert.equal((await harness.check({ goal: "redraw the logo" })).reason, "goal-drift");
    assert.equal((await harness.escalate())?.kind, "drift");
    assert.equal(await harness.resolution(), null);
    await run.supervisor.reject(await only(run.supervisor.reviews()), "Not now.");
    assert.notEqual(await harness.resolution(), null);
    assert.equal(await (await harness.sub({ goal: "add a test" })).goal(), "add a test");
    assert.match(await harness.treeReport(), /add a test/);
    await harness.setGoal("redraw the logo");
    assert.equal((await run.check({ goal: "redraw the logo" })).groundScore, 1);
  });
});

test("an embeddings endpoint compares goals", async (t) => {
  const server = createServer(async (request, response) => {
    const { input } = (await json(request)) as { input: string | string[] };
    const data = [input].flat().map((_, index) => ({ index, embedding: [1, 0] }));
    response.setHeader("connection", "close").end(JSON.stringify({ data }));
  }).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const supervisor = inMemory({ embeddings: { url, model: "scripted", timeoutMs: 30_000 } });
  await supervisor.run("r", { goal: "fix the parser" }, async (run) => {
    const { drifting, fallback } = await run.check({ goal: "mend a tokenizer" });
    assert.deepEqual([drifting, fallback], [false, null]);
  });
});

test("an export verifies, until it is changed", async () => {
  const [{ supervisor, pay }, folder] = [bank(), newFolder()];
  await supervisor.run("r", { goal: "pay" }, () => pay(INVOICE));
  const { id, state, goal, effects } = await only(supervisor.runs());
  assert.deepEqual([id, state, goal, effects], ["r", "closed", "pay", 1]);

  const path = join(folder, "r.jsonl");
  const head = await supervisor.exportAudit("r", path, { keyFile: join(folder, "key") });
  assert.deepEqual(await verifyAudit(path, { publicKey: head.publicKey }), head);
  assert.equal(head.length, (await supervisor.history("r")).length);
  writeFileSync(path, readFileSync(path, "utf8").replace("inv-7", "inv-8"));
  await assert.rejects(verifyAudit(path), AuditError);
});

test("a template's schema names its values", () => {
  assert.deepEqual(Object.keys(Object(mustacheSchema("Hello {{name}}").properties)), ["name"]);
});
