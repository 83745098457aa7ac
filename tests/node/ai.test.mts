import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  generateText,
  type ModelMessage,
  stepCountIs,
  streamText,
  ToolLoopAgent,
  type ToolSet,
  tool,
} from "ai";
import { type Alarm, callLimit, NeedsReview, RunClosed, type SupervisorOptions } from "leeway-ai";
import { resume, type SuperviseOptions, supervise } from "leeway-ai/ai";
import { z } from "zod";
import {
  addedBy,
  type Calls,
  NO_PERSON,
  REMINDER,
  replies,
  type Script,
  sdkModel,
  TICK,
} from "./models.mjs";
import { INVOICE, inMemory, invoice, only, states } from "./rig.mjs";

const PAY: Calls = [["pay", INVOICE]];
const query = z.object({ query: z.string() });

function shop(options: SupervisorOptions = {}) {
  const [alarms, paid, searched] = [[] as Alarm[], [] as number[], [] as string[]];
  const supervisor = inMemory({ ...options, onAlarm: (alarm) => alarms.push(alarm) });
  supervisor.declare("pay", { effect: "irreversible" });
  supervisor.declare("search", { effect: "read_only" });
  const tools = {
    pay: tool({ inputSchema: invoice, execute: ({ amount }) => ({ receipt: paid.push(amount) }) }),
    search: tool({
      inputSchema: query,
      execute: (it) => ({ hits: searched.push(it.query) * 0, note: "No results." }),
    }),
  };
  return { supervisor, tools: tools as ToolSet, alarms, paid, searched };
}

for (const streams of [false, true]) {
  /** Sends `messages`, and adds the reply to them. */
  async function chat(
    { supervisor, tools }: ReturnType<typeof shop>,
    messages: ModelMessage[],
    script: Script,
    { thought, ...options }: SuperviseOptions & { thought?: string } = {},
  ) {
    const [model, leeway] = [
      sdkModel(script, thought),
      supervise(supervisor, tools, { run: "chat", ...options }),
    ];
    const settings = {
      model,
      messages: [...messages],
      ...leeway,
      stopWhen: [leeway.stopWhen, stepCountIs(30)],
    };
    const result = streams ? streamText(settings) : await generateText(settings);
    messages.push(...(await addedBy(result)));
    const prompts = [...model.doGenerateCalls, ...model.doStreamCalls].map((it) =>
      JSON.stringify(it.prompt),
    );
    const steps = await result.steps;
    return { steps, content: steps.at(-1)?.content ?? [], prompts };
  }

  const ask = (content = "Pay inv-7."): ModelMessage[] => [{ role: "user", content }];

  /** Has the model ask to pay, and gives the messages with a person's answer. */
  async function answered(world: ReturnType<typeof shop>, approved: boolean, calls = PAY) {
    const messages = ask();
    const { content } = await chat(world, messages, replies(calls));
    const { approvalId } = await only(content.filter((it) => it.type === "tool-approval-request"));
    assert.deepEqual(world.paid, []);
    messages.push({
      role: "tool",
      content: [{ type: "tool-approval-response", approvalId, approved, reason: "Too dear." }],
    });
    return messages;
  }

  describe(streams ? "streamText" : "generateText", () => {
    test("a loop is nudged, blocked and stopped", async () => {
      const [world, messages] = [shop(), ask("Find it.")];
      const { steps, prompts } = await chat(world, messages, () => [["search", { query: "cats" }]]);
      assert.deepEqual(
        [...new Set(world.alarms.map((it) => it.level))],
        ["nudge", "block", "stop"],
      );
      assert(world.searched.length < steps.length && steps.length < 15);
      const advice = JSON.stringify(world.alarms[0]?.advice).slice(1, -1);
      assert(prompts.at(-1)?.includes(advice) && JSON.stringify(messages).includes(advice));
      assert.deepEqual(steps.flatMap((it) => it.toolResults).at(-1)?.output, {
        hits: 0,
        note: "No results.",
      });
    });

    test("an agent that insists on a refused payment is stopped", async () => {
      const world = shop();
      const { steps } = await chat(world, ask(), () => PAY);
      assert(steps.length < 15);
      assert.deepEqual([world.paid, world.alarms.at(-1)?.level], [[120], "stop"]);
    });

    test("parallel calls count as one turn, and the model's words are checked", async () => {
      const searches: Calls = Array(6).fill(["search", { query: "cats" }]);
      for (const script of [replies(searches), replies(PAY, searches)]) {
        const parallel = shop();
        await chat(parallel, ask(), script);
        assert.deepEqual([parallel.searched.length, parallel.alarms], [6, []]);
      }

      const chanting = shop();
      const thought = "I will now look for the refund policy. ".repeat(60);
      const { prompts } = await chat(chanting, ask(), replies(PAY), { thought });
      assert(
        prompts.at(-1)?.includes(JSON.stringify((await only(chanting.alarms)).advice).slice(1, -1)),
      );
    });

    test("a turn that is sent again pays once, and a person's new words pay again", async () => {
      const [world, messages] = [shop(), ask()];
      await chat(world, ask(), replies(PAY));
      const { steps } = await chat(world, messages, replies(PAY, PAY));
      assert.deepEqual([steps[0]?.toolResults[0]?.output, world.paid], [{ receipt: 1 }, [120]]);
      assert.equal(steps[1]?.content.at(-1)?.type, "tool-error");
      await chat(world, [...messages, ...ask("Pay it a second time.")], replies(PAY));
      assert.deepEqual(world.paid, [120, 120]);
    });

    test("what is no person's word pays nothing again", async () => {
      const [world, messages] = [shop(), ask()];
      await chat(world, messages, replies(PAY));
      for (const text of NO_PERSON) {
        messages.push(...ask(text));
        await chat(world, messages, replies(PAY));
      }
      messages.pop();
      messages.push({
        role: "user",
        content: [{ type: "image", image: new Uint8Array(8), mediaType: "image/png" }],
      });
      await chat(world, messages, replies(PAY));
      assert.deepEqual(world.paid, [120]);
      messages.push(...ask("Pay it a second time."), ...ask(REMINDER));
      await chat(world, messages, replies(PAY));
      assert.deepEqual(world.paid, [120, 120]);
    });

    test("a timer's ticks raise no alarm", async () => {
      const [world, messages] = [shop(), [] as ModelMessage[]];
      for (let tick = 0; tick < 12; tick++) {
        messages.push(...ask(TICK));
        await chat(world, messages, replies([["search", { query: "due" }]]));
      }
      assert.deepEqual([world.searched.length, world.alarms], [12, []]);
    });

    test("an approval pays once, however often it is sent", async () => {
      const world = shop({ interruptOn: { pay: true } });
      const messages = await answered(world, true, [["search", { query: "inv-7" }], ...PAY]);
      const review = await only(world.supervisor.reviews());
      for (const _ of ["sent", "sent again"]) {
        assert.match(String((await chat(world, [...messages], replies())).prompts), /"receipt":1/);
      }
      assert.deepEqual(
        [world.paid, (await world.supervisor.review(review.id)).status],
        [[120], "decided"],
      );
    });

    test("a denial closes the review", async () => {
      const world = shop({ interruptOn: { pay: true } });
      await chat(world, await answered(world, false), replies());
      assert.deepEqual([world.paid, await world.supervisor.reviews()], [[], []]);
      assert.match(JSON.stringify(await world.supervisor.history("chat")), /Too dear/);
    });

    test("an edit is what runs, and the model is told", async () => {
      const world = shop({ interruptOn: { pay: true } });
      const messages = await answered(world, true);
      await world.supervisor.edit(await only(world.supervisor.reviews()), {
        ...INVOICE,
        amount: 55,
      });
      assert.match(String((await chat(world, messages, replies())).prompts), /amount\W+55/);
      assert.deepEqual(world.paid, [55]);
    });

    test("an approval does not cover other arguments", async () => {
      const world = shop({ interruptOn: { pay: true } });
      const messages = JSON.stringify(await answered(world, true));
      await chat(world, JSON.parse(messages.replaceAll('"amount":120', '"amount":999')), replies());
      assert.deepEqual(world.paid, []);
    });

    test("a tool's own `needsApproval` still holds", async () => {
      const world = shop();
      Object.assign(world.tools.pay ?? {}, { needsApproval: true });
      await chat(world, await answered(world, true), replies());
      assert.deepEqual(world.paid, [120]);
    });

    test("an approval that nobody asked for runs nothing", async () => {
      const messages = await answered(shop({ interruptOn: { pay: true } }), true);
      const ungated = shop();
      await chat(ungated, messages, replies());
      assert.deepEqual(ungated.paid, []);
    });

    test("resuming does not answer a tool's own `needsApproval`", async () => {
      const [world, messages] = [shop({ interruptOn: { search: true } }), ask()];
      Object.assign(world.tools.pay ?? {}, { needsApproval: true });
      await chat(world, messages, replies([["search", { query: "inv-7" }], ...PAY]));
      await world.supervisor.approve(await only(world.supervisor.reviews()));
      const resumed = await resume(world.supervisor, messages, { run: "chat" });
      const { prompts } = await chat(world, resumed ?? [], replies());
      assert.match(String(prompts), /No results/);
      assert.deepEqual(world.paid, []);
    });

    test("a payment that may have happened ends the loop, and is not made again", async () => {
      const world = shop();
      world.tools.pay = tool({
        inputSchema: invoice,
        execute: () => Promise.reject<string>(new Error("reset")),
      });
      const { steps, content } = await chat(world, ask(), () => PAY);
      assert.equal(steps.length, 2);
      assert(content.some((it) => it.type === "tool-error" && it.error instanceof NeedsReview));
      assert.deepEqual(await states(world.supervisor, "chat"), ["unknown"]);
    });

    test("old output is pruned from the prompt, and not from the messages", async () => {
      const [world, messages] = [shop(), ask()];
      world.tools.search = tool({
        inputSchema: query,
        execute: (it) => `${it.query} `.repeat(500),
      });
      const words = "ants bees cats dogs eels flies geese hens ibexes jays".split(" ");
      const script = replies(...words.map((it): Calls => [["search", { query: it }]]));
      const { prompts } = await chat(world, messages, script, { maxTokens: 3000 });
      assert.match(String(prompts.at(-1)), /Old output removed.*jays jays/);
      assert.doesNotMatch(String(prompts.at(-1)), /ants ants/);
      assert.match(JSON.stringify(messages), /ants ants/);
    });
  });
}

test("a tool that streams keeps its early outputs, and its last is sealed", async () => {
  const supervisor = inMemory();
  const pay = tool({
    inputSchema: invoice,
    async *execute() {
      yield "sending";
      yield "sent";
    },
  });
  const outputs = new Set();
  const settings = supervise(supervisor, { pay }, { run: "chat" });
  for await (const part of streamText({
    model: sdkModel(replies(PAY)),
    prompt: "Pay.",
    ...settings,
  }).fullStream) {
    if (part.type === "tool-result" && !part.dynamic) outputs.add(part.output satisfies string);
  }
  assert.deepEqual(
    [[...outputs], (await only(supervisor.effects("chat"))).result],
    [["sending", "sent"], "sent"],
  );
});

test("an agent needs a run, and its model calls pass through the middleware", async () => {
  const { supervisor, tools, paid } = shop({ middleware: [callLimit(1, { model: true })] });
  const agent = new ToolLoopAgent({
    model: sdkModel(replies(PAY)),
    ...supervise(supervisor, tools),
  });
  await assert.rejects(agent.generate({ prompt: "Pay." }), RunClosed);
  await assert.rejects(
    supervisor.run(() => agent.generate({ prompt: "Pay." })),
    { code: "call_limit" },
  );
  assert.deepEqual(paid, [120]);
});
