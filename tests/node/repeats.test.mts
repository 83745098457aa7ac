import assert from "node:assert/strict";
import { test } from "node:test";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { MemorySaver } from "@langchain/langgraph";
import { dynamicTool, generateText, jsonSchema, stepCountIs, type ToolSet, tool } from "ai";
import { createAgent, tool as langchainTool } from "langchain";
import {
  Duplicate,
  InvalidCall,
  InvalidSetting,
  type Middleware,
  NeedsReview,
  NotApplied,
  retry,
  type Supervisor,
} from "leeway-ai";
import { supervise } from "leeway-ai/ai";
import { leewayMiddleware } from "leeway-ai/langchain";
import { z } from "zod";
import { type Calls, ChatModel, replies, sdkModel } from "./models.mjs";
import { INVOICE, inMemory, invoice, only, states } from "./rig.mjs";

const QUICKLY = [retry({ firstDelayMs: 1 })];
const PAY: Calls = [["pay", INVOICE]];
const ASK = { messages: [{ role: "user", content: "Pay." }] };
const THREAD = { configurable: { thread_id: "chat" } };

const halve: Middleware = {
  wrapToolCall: (request, handler) =>
    handler({ ...request, arguments: { ...request.arguments, amount: 60 } }),
};

function generate(supervisor: Supervisor, tools: ToolSet, ...turns: Calls[]) {
  const settings = { ...supervise(supervisor, tools, { run: "chat" }), stopWhen: stepCountIs(9) };
  return generateText({ model: sdkModel(replies(...turns)), prompt: "Pay.", ...settings });
}

function agent(supervisor: Supervisor, pay: StructuredToolInterface, ...turns: Calls[]) {
  const [model, middleware] = [new ChatModel(replies(...turns)), [leewayMiddleware(supervisor)]];
  return createAgent({ model, tools: [pay], middleware, checkpointer: new MemorySaver() });
}

test("an inner tool's refusal says nothing of the outer tool", async () => {
  const [supervisor, charges] = [inMemory({ middleware: QUICKLY }), [] as number[]];
  const mail = supervisor.tool("mail", { effect: "idempotent" }, () => {
    throw new NotApplied("the mail server is down");
  });
  const pay = supervisor.tool("pay", { effect: "irreversible" }, () => charges.push(1) && mail({}));
  await supervisor.run(() => assert.rejects(pay({}), NeedsReview));
  assert.deepEqual(charges, [1]);
});

test("a function never runs under another's declaration", async () => {
  const supervisor = inMemory();
  const bank = supervisor.tool("run", { effect: "irreversible" }, () => assert.fail("it ran"));
  const search = supervisor.tool("run", { effect: "read_only" }, () => "found");
  await supervisor.run(async () => {
    assert.equal(await search({}), "found");
    await assert.rejects(bank({}), InvalidSetting);
  });
});

test("`reconcile` is not believed after a client's own timeout", async () => {
  const errors = [
    new DOMException("too slow", "TimeoutError"),
    new TypeError("fetch failed", { cause: { code: "ETIMEDOUT" } }),
    new AggregateError([Object.assign(new Error("no"), { status: 504 })]),
  ];
  for (const error of errors) {
    const [supervisor, tries] = [inMemory({ middleware: QUICKLY }), [] as number[]];
    const options = { effect: "irreversible", reconcile: () => null } as const;
    const pay = supervisor.tool("pay", options, () => Promise.reject<null>(tries.push(1) && error));
    await supervisor.run(() => assert.rejects(pay({}), NeedsReview));
    assert.deepEqual(tries, [1]);
  }
});

test("a call that is given up once its tool has finished is replayed", async () => {
  const [cancel, ran] = [new AbortController(), [] as number[]];
  const impatient: Middleware = {
    wrapToolCall: (request, handler) => handler(request).finally(() => cancel.abort()),
  };
  const supervisor = inMemory({ middleware: [impatient] });
  const topUp = supervisor.tool("top_up", { effect: "read_then_write" }, () => ran.push(1));
  await supervisor.run(async () => {
    await assert.rejects(topUp({}, { signal: cancel.signal }), { name: "AbortError" });
    assert.equal(await topUp({}), 1);
  });
  assert.deepEqual(ran, [1]);
});

test("a message that is delivered again allows nothing again", async () => {
  const supervisor = inMemory();
  const pay = supervisor.tool("pay", { effect: "irreversible" }, (_: { memo: string }) => "paid");
  await supervisor.run(async (run) => {
    await run.personSpoke("job-1");
    await pay({ memo: "March rent" });
    await run.personSpoke("job-1");
    await assert.rejects(pay({ memo: "March rent" }), Duplicate);
    await run.compacted();
    await assert.rejects(pay({ memo: "rent for March" }), NeedsReview);
  });
});

test("an argument whose content is private is refused, and not taken for any other", async () => {
  class Iban {
    readonly #text: string;
    constructor(text: string) {
      this.#text = text;
    }
    toString() {
      return this.#text;
    }
  }
  const [supervisor, iban] = [inMemory(), new Iban("DE-1")];
  const wire = supervisor.tool("wire", { effect: "irreversible" }, (_: { iban: Iban }) => "wired");
  await supervisor.run(() => assert.rejects(wire({ iban }), InvalidCall));
});

test("the AI SDK: an MCP error is not sealed, and bad arguments are not sent", async () => {
  const [supervisor, sent] = [inMemory(), [] as unknown[]];
  supervisor.declare("pay", { effect: "irreversible", key: "invoice" });
  const pay = dynamicTool({
    inputSchema: jsonSchema({ properties: { invoice: {}, amount: { type: "integer" } } }),
    execute: (input) => ({
      isError: sent.push(input) > 0,
      content: [{ type: "text", text: "No." }],
    }),
  });
  await generate(supervisor, { pay }, [["pay", { ...INVOICE, amount: "lots" }]], PAY, PAY);
  assert.deepEqual(sent, [INVOICE]);
  assert.deepEqual(await states(supervisor, "chat"), ["not_applied", "unknown"]);
});

test("the AI SDK: a gated tool with no `execute` is refused", async () => {
  const supervisor = inMemory({ interruptOn: { pay: true } });
  const tools = { pay: tool({ inputSchema: invoice }) } as ToolSet;
  await assert.rejects(generate(supervisor, tools, PAY), /cannot supervise it/);
});

test("a person is asked about what the middleware hands on", async () => {
  const settings = { interruptOn: { pay: true }, middleware: [halve] };
  const [sdk, langchain] = [inMemory(settings), inMemory(settings)];
  await generate(sdk, { pay: tool({ inputSchema: invoice, execute: () => "paid" }) }, PAY);
  const pay = langchainTool(() => "paid", { name: "pay", schema: invoice });
  await agent(langchain, pay, PAY).invoke(ASK, THREAD);
  for (const supervisor of [sdk, langchain]) {
    assert.equal((await only(supervisor.reviews())).arguments?.amount, 60);
  }
});

test("LangChain: a key is compared as the tool receives it, and a replay says so", async () => {
  const [supervisor, paid] = [inMemory(), [] as string[]];
  supervisor.declare("pay", { effect: "irreversible", key: "invoice" });
  const schema = z.object({ invoice: z.string().trim().toLowerCase() });
  const pay = langchainTool((it) => `receipt ${paid.push(it.invoice)}`, { name: "pay", schema });
  const turns: Calls[] = [[["pay", { invoice: "inv-7" }]], [["pay", { invoice: " INV-7" }]]];
  const { messages } = await agent(supervisor, pay, ...turns).invoke(ASK, THREAD);
  assert.deepEqual(paid, ["inv-7"]);
  assert.match(messages.at(-2)?.text ?? "", /^receipt 1.*was not run again/s);
});

test("LangChain: `reconcile` is asked when a tool throws, and `waitMs` waits", async () => {
  const supervisor = inMemory({ interruptOn: { pay: true } });
  supervisor.declare("pay", { effect: "irreversible", reconcile: () => "found" });
  const pay = langchainTool(() => Promise.reject(new Error("no")), {
    name: "pay",
    schema: invoice,
  });
  const person = setInterval(async () => {
    for (const review of await supervisor.reviews())
      await supervisor.approve(review).catch(() => {});
  }, 20);
  try {
    await supervisor.run("run", { waitMs: 60_000 }, () =>
      agent(supervisor, pay, PAY).invoke(ASK, THREAD),
    );
  } finally {
    clearInterval(person);
  }
  const ungated = inMemory();
  ungated.declare("pay", { effect: "irreversible", reconcile: () => "found" });
  await agent(ungated, pay, PAY).invoke(ASK, THREAD);
  assert.deepEqual(
    [await states(supervisor, "run"), await states(ungated, "chat")],
    [["done"], ["done"]],
  );
});
