/** Spans, as the real OpenTelemetry SDK exports them. */

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Command, MemorySaver } from "@langchain/langgraph";
import { SpanStatusCode, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  type ReadableSpan,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import * as ai from "ai";
import { createAgent, tool } from "langchain";
import { Denied, NeedsReview, Rejected } from "leeway-ai";
import { supervise } from "leeway-ai/ai";
import { leewayMiddleware } from "leeway-ai/langchain";
import { ChatModel, replies, sdkModel } from "./models.mjs";
import { bank, beside, execute, INVOICE, inMemory, invoice, only } from "./rig.mjs";

const exporter = new InMemorySpanExporter();
const processor = new SimpleSpanProcessor(exporter);
new NodeTracerProvider({ spanProcessors: [processor] }).register();
beforeEach(() => exporter.reset());

function spanned<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  return trace.getTracer("app").startActiveSpan(name, async (span) => {
    try {
      return await work();
    } finally {
      span.end();
    }
  });
}

function named(name: string): ReadableSpan[] {
  return exporter.getFinishedSpans().filter((span) => span.name === name);
}

function said(span: ReadableSpan | undefined, ...keys: string[]): unknown[] {
  return keys.map((key) => span?.attributes[`leeway.${key}`]);
}

function assertInside(child: ReadableSpan | undefined, parent: ReadableSpan | undefined): void {
  assert(child && parent);
  assert.equal(child.parentSpanContext?.spanId, parent.spanContext().spanId);
}

function assertNothingPrivate(): void {
  const spans = exporter.getFinishedSpans().map((it) => [it.attributes, it.events, it.status]);
  assert.doesNotMatch(JSON.stringify(spans), /secret/);
}

test("a call lies between its caller and its tool", async () => {
  const supervisor = inMemory();
  const options = { effect: "irreversible", key: "invoice", timeoutMs: 60_000 } as const;
  const pay = supervisor.tool("pay", options, (_: { invoice: string }) =>
    spanned("bank", () => "secret receipt"),
  );
  await spanned("request", () =>
    supervisor.run("march", async () => {
      await pay({ invoice: "secret" }, { id: "call-1" });
      await pay({ invoice: "secret" });
    }),
  );
  const [first, replay] = named("execute_tool pay");
  assertInside(first, await only(named("request")));
  assertInside(await only(named("bank")), first);
  assert.deepEqual(first?.attributes, {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "pay",
    "gen_ai.tool.type": "function",
    "gen_ai.tool.call.id": "call-1",
    "leeway.run.id": "march",
    "leeway.verdict": "allowed",
    "leeway.source": "tool",
    "leeway.outcome": "done",
  });
  assert.deepEqual(said(replay, "verdict", "source"), ["answered", "replayed"]);
  assertNothingPrivate();
});

test("a failure is an error without its message, and a refusal or a cancellation is none", async () => {
  const supervisor = inMemory({ rules: [{ name: "no-mail", tool: "mail", then: "deny" }] });
  const controller = new AbortController();
  const mail = supervisor.tool("mail", {}, () => "sent");
  const pay = supervisor.tool("pay", {}, () => Promise.reject(new RangeError("secret")));
  const hang = supervisor.tool("hang", {}, () => new Promise(() => controller.abort()));
  await supervisor.run(async () => {
    await assert.rejects(pay({}), RangeError);
    await assert.rejects(mail({}), Denied);
    await assert.rejects(hang({}, { signal: controller.signal }));
  });
  const [failed, denied, cancelled] = exporter.getFinishedSpans();
  assert.equal(failed?.status.code, SpanStatusCode.ERROR);
  assert.equal(failed.attributes["error.type"], "RangeError");
  assert.deepEqual(said(denied, "verdict", "rule"), ["denied", "no-mail"]);
  assert.deepEqual(said(cancelled, "outcome"), ["abandoned"]);
  for (const span of [denied, cancelled]) assert.equal(span?.status.code, SpanStatusCode.UNSET);
  assertNothingPrivate();
});

test("a review has a span where it is asked, answered and used", async () => {
  const { supervisor, pay } = bank({ interruptOn: { pay: true } });
  const call = () => supervisor.run("march", () => pay({ invoice: "secret", amount: 1 }));
  await assert.rejects(call(), NeedsReview);
  await spanned("inbox", () => supervisor.reject("march:1", "secret", { by: "ann" }));
  await assert.rejects(call(), Rejected);
  const [waiting, rejected] = named("execute_tool pay");
  const [asked, answered, used] = named("review pay");
  assert.deepEqual(said(waiting, "verdict", "review.id"), ["needs_review", "march:1"]);
  assert.equal(waiting?.status.code, SpanStatusCode.UNSET);
  assert.deepEqual(said(asked, "review.kind", "review.status"), ["approval", "open"]);
  assertInside(asked, waiting);
  assertInside(answered, await only(named("inbox")));
  assertInside(used, rejected);
  for (const span of [answered, used, rejected]) {
    assert.deepEqual(said(span, "review.decision", "review.decided_by"), ["reject", "ann"]);
  }
  assertNothingPrivate();
});

test("a wait for a person is one span", async () => {
  const { supervisor, pay } = bank({ interruptOn: { pay: true } });
  const paying = supervisor.run("march", { waitMs: 60_000 }, () => pay(INVOICE));
  while ((await supervisor.reviews()).length === 0) await setTimeout(5);
  await supervisor.approve("march:1", { by: "ann" });
  await paying;
  const wait = await only(named("review pay").filter((span) => span.parentSpanContext));
  assertInside(wait, await only(named("execute_tool pay")));
  assert.deepEqual(said(wait, "review.status", "review.decided_by"), ["decided", "ann"]);
  assert.notDeepEqual(wait.duration, [0, 0]);
});

for (const when of ["onStart", "onEnd"] as const) {
  test(`a provider that fails in ${when} costs no result`, async (t) => {
    const warn = t.mock.method(process, "emitWarning", () => {});
    t.mock.method(processor, when, () => assert.fail("broken"));
    const { supervisor, pay } = bank();
    assert.equal(await supervisor.run(() => pay(INVOICE)), "receipt 1");
    assert.match(String(warn.mock.calls[0]?.arguments[0]), /a span could not be recorded: broken/);
  });
}

test("a program that does not trace never loads OpenTelemetry", async () => {
  const program = `
    const supervisor = new (require("leeway-ai").Supervisor)({ store: "memory:" });
    supervisor.run(() => supervisor.tool("one", {}, () => 1)({})).then(() =>
      console.log(Object.keys(require.cache).some((path) => path.includes("@opentelemetry"))));`;
  assert.equal(await execute(beside("../../.."), [process.execPath, "--eval", program]), "false");
});

test("the AI SDK's calls have spans", async () => {
  const supervisor = inMemory();
  const pay = ai.tool({ inputSchema: invoice, execute: () => spanned("bank", () => "paid") });
  const settings = supervise(supervisor, { pay }, { run: "chat" });
  const model = sdkModel(replies([["pay", INVOICE]]));
  await spanned("request", () => ai.generateText({ model, prompt: "Pay.", ...settings }));
  const call = await only(named("execute_tool pay"));
  assertInside(call, await only(named("request")));
  assertInside(await only(named("bank")), call);
});

test("LangChain's calls and interrupts have spans", async () => {
  const supervisor = inMemory({ interruptOn: { pay: true } });
  const agent = createAgent({
    model: new ChatModel(replies([["pay", INVOICE]])),
    tools: [tool(() => spanned("bank", () => "paid"), { name: "pay", schema: invoice })],
    checkpointer: new MemorySaver(),
    middleware: [leewayMiddleware(supervisor)],
  });
  const thread = { configurable: { thread_id: "chat" } };
  await spanned("request", () => agent.invoke({ messages: ["Pay."] }, thread));
  assertInside(named("review pay")[0], await only(named("request")));
  const resume = { decisions: [{ type: "approve" }], by: "ann" };
  await agent.invoke(new Command({ resume }), thread);
  const call = await only(named("execute_tool pay"));
  assert.deepEqual(said(call, "verdict", "review.decided_by"), ["allowed", "ann"]);
  assertInside(await only(named("bank")), call);
});
