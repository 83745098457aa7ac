import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { HumanMessage, ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { Command, MemorySaver } from "@langchain/langgraph";
import { createAgent, type ToolRuntime, tool } from "langchain";
import type { Approvals, SupervisorOptions } from "leeway-ai";
import { leewayMiddleware, type ReviewAnswer } from "leeway-ai/langchain";
import { z } from "zod";
import { type Calls, ChatModel, NO_PERSON, replies, type Script } from "./models.mjs";
import { INVOICE, inMemory, invoice, newFolder, only, states } from "./rig.mjs";

const PAY: Calls = [["pay", INVOICE]];
const TWO: Calls = [...PAY, ["pay", { invoice: "inv-8", amount: 80 }]];
const ASK = { messages: [{ role: "user", content: "Pay what is due." }] };
const THREAD = { configurable: { thread_id: "chat" }, recursionLimit: 100 };

interface Setup extends SupervisorOptions {
  pay?: StructuredToolInterface;
  checkpointer?: MemorySaver | false;
  maxTokens?: number;
}

function shop(
  script: Script,
  { pay, checkpointer = new MemorySaver(), maxTokens, ...options }: Setup = {},
) {
  const [supervisor, model, paid] = [inMemory(options), new ChatModel(script), [] as number[]];
  supervisor.declare("pay", { effect: "irreversible" });
  const tools = [
    pay ?? tool(({ amount }) => `receipt ${paid.push(amount)}`, { name: "pay", schema: invoice }),
    tool(({ query }) => (query === "yetis" ? "No results." : `${query} `.repeat(500)), {
      name: "search",
      schema: z.object({ query: z.string() }),
    }),
  ];
  const agent = createAgent({
    model,
    tools,
    checkpointer,
    middleware: [leewayMiddleware(supervisor, { maxTokens })],
  });
  const resume = (answer: ReviewAnswer) => agent.invoke(new Command({ resume: answer }), THREAD);
  return { supervisor, model, paid, agent, resume };
}

async function asked(state: { __interrupt__?: { value?: unknown }[] }) {
  return (await only(state.__interrupt__ ?? [])).value as Approvals & {
    kind?: string;
    error?: string;
  };
}

test("only a person's word pays again", async () => {
  const { agent, paid } = shop((step) => (step % 2 === 0 ? PAY : undefined));
  const content = "Pay it once more.";
  await agent.invoke(ASK, THREAD);
  for (const message of [
    ...NO_PERSON.map((text) => new HumanMessage(text)),
    new HumanMessage({ content, name: "auditor" }),
    new HumanMessage({ content, additional_kwargs: { lc_source: "async_subagent" } }),
  ]) {
    await agent.invoke({ messages: [message] }, THREAD);
  }
  assert.deepEqual(paid, [120]);
  await agent.invoke({ messages: [new HumanMessage(content)] }, THREAD);
  assert.deepEqual(paid, [120, 120]);
});

test("a loop is nudged, and ends in a last message", async () => {
  const { agent, model } = shop(() => [["search", { query: "yetis" }]]);
  const { messages } = await agent.invoke(ASK, THREAD);
  assert(model.prompts.length < 15);
  assert(messages.some((it) => /^No results.*the same `search` call/s.test(it.text)));
  assert.equal(Object(messages.at(-1)?.response_metadata).leeway.level, "stop");
});

test("an agent that insists on a refused payment is stopped", async () => {
  const levels: string[] = [];
  const { agent, paid } = shop(() => PAY, { onAlarm: (alarm) => levels.push(alarm.level) });
  const { messages } = await agent.invoke(ASK, THREAD);
  assert.equal(Object(messages.at(-1)?.response_metadata).leeway.level, "stop");
  assert.deepEqual([paid, levels.at(-1)], [[120], "stop"]);
});

test("`waitMs` gives a person time before the graph is interrupted", async () => {
  const { agent, paid, supervisor } = shop(replies(PAY), { interruptOn: { pay: true } });
  const state = supervisor.run("chat", { waitMs: 60_000 }, () => agent.invoke(ASK, THREAD));
  while ((await supervisor.reviews()).length === 0) await setTimeout(10);
  await supervisor.approve(await only(supervisor.reviews()));
  assert.deepEqual([(await state).__interrupt__, paid], [undefined, [120]]);
});

test("with no thread, each invocation is a run of its own", async () => {
  const { agent, paid, supervisor } = shop(replies(PAY, PAY, [], PAY), { checkpointer: false });
  await agent.invoke(ASK);
  await agent.invoke(ASK);
  assert.deepEqual(paid, [120, 120]);
  assert.deepEqual(
    (await supervisor.runs()).map((it) => it.state),
    ["closed", "closed"],
  );
});

test("a turn's approvals are one interrupt, which an answer that does not fit brings back", async () => {
  const { agent, resume, paid } = shop(replies(TWO), { interruptOn: { pay: true } });
  assert.deepEqual(
    (await asked(await agent.invoke(ASK, THREAD))).actionRequests.map((it) => it.args.amount),
    [120, 80],
  );
  assert((await asked(await resume({ decisions: [{ type: "approve" }] }))).error);
  const editedAction = { name: "pay", args: { invoice: "inv-8", amount: 8 } };
  const { messages } = await resume({
    decisions: [
      { type: "reject", message: "Too dear." },
      { type: "edit", editedAction },
    ],
  });
  assert.deepEqual(paid, [8]);
  assert(messages.some((it) => it.text.includes("Too dear.")));
});

test("an old answer is never applied to another review", async () => {
  const { agent, resume, paid, supervisor } = shop(replies(TWO), { interruptOn: { pay: true } });
  const [first = "", second = ""] = (await asked(await agent.invoke(ASK, THREAD))).reviews;
  await resume({ decisions: [{ type: "approve" }] });
  await supervisor.reject(first);
  assert.deepEqual([(await asked(await agent.invoke(null, THREAD))).reviews, paid], [[second], []]);
  await resume({ reviews: [second], decisions: [{ type: "approve" }] });
  assert.deepEqual(paid, [80]);
});

test("another supervisor takes the answer, before it has seen the tools", async () => {
  const setup = {
    store: `sqlite:///${newFolder()}/leeway.db`,
    checkpointer: new MemorySaver(),
    interruptOn: { pay: true, search: true },
  };
  await shop(replies(PAY), setup).agent.invoke(ASK, THREAD);
  const { resume, paid } = shop(replies(), setup);
  await resume({ decisions: [{ type: "approve" }] });
  assert.deepEqual(paid, [120]);
});

test("with no checkpointer, the model is told of the review", async () => {
  const { agent, paid, supervisor } = shop(replies(PAY), {
    interruptOn: { pay: true },
    checkpointer: false,
  });
  const { messages } = await agent.invoke(ASK, THREAD);
  assert(messages[2]?.text.includes((await only(supervisor.reviews())).id));
  assert.deepEqual(paid, []);
});

test("an unknown outcome interrupts, and bad arguments leave none", async () => {
  const pay = tool(() => Promise.reject(new Error("reset")), { name: "pay", schema: invoice });
  const { agent, resume, supervisor } = shop(replies([["pay", { invoice: 7 }]], PAY, PAY), { pay });
  const { kind, reviews } = await asked(await agent.invoke(ASK, THREAD));
  assert.deepEqual(
    [kind, await states(supervisor, "chat")],
    ["unknown_outcome", ["not_applied", "unknown"]],
  );
  const { messages } = await resume({ reviews, resolution: "happened", result: "receipt 9" });
  assert.equal(messages.at(-2)?.text, "receipt 9");
});

test("an artifact and a command are replayed whole", async () => {
  let made = 0;
  const withArtifact = tool(() => [`receipt ${++made}`, { pdf: made }], {
    name: "pay",
    schema: invoice,
    responseFormat: "content_and_artifact",
  });
  const withCommand = tool(
    (_, { toolCallId }: ToolRuntime) => {
      const message = new ToolMessage({
        content: `receipt ${++made}`,
        artifact: { pdf: made },
        tool_call_id: toolCallId,
      });
      return new Command({ update: { messages: [message] } });
    },
    { name: "pay", schema: invoice },
  );
  for (const pay of [withArtifact, withCommand]) {
    made = 0;
    const { agent } = shop(replies(PAY, [], PAY), { pay, checkpointer: false });
    for (const _ of ["made", "replayed"]) {
      const [, reply, result] = (await agent.invoke(ASK, THREAD)).messages;
      assert(ToolMessage.isInstance(result));
      assert.deepEqual(
        [result.text, result.artifact, result.tool_call_id],
        ["receipt 1", { pdf: 1 }, Object(reply).tool_calls[0].id],
      );
    }
  }
});

test("old output is pruned from the prompt, and not from the state", async () => {
  const words = "ants bees cats dogs eels flies geese hens ibexes jays".split(" ");
  const { agent, model } = shop(replies(...words.map((query): Calls => [["search", { query }]])), {
    maxTokens: 3000,
  });
  const { messages } = await agent.invoke(ASK, THREAD);
  assert.match(
    String(model.prompts.at(-1)?.find((it) => it.type === "tool")?.text),
    /Old output removed/,
  );
  assert.match(String(messages[2]?.text), /^ants ants/);
});
