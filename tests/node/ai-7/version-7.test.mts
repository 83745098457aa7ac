/** What only version 7 of the AI SDK has. `run` puts this file among the other tests. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { generateText, type ModelMessage, streamText, ToolLoopAgent, tool } from "ai";
import type { Alarm, SupervisorOptions } from "leeway-ai";
import { resume, supervise } from "leeway-ai/ai";
import { z } from "zod";
import { addedBy, type Calls, replies, sdkModel } from "./models.mjs";
import { execute, INVOICE, inMemory, invoice, only } from "./rig.mjs";

const PAY: Calls = [["pay", INVOICE]];
const ASK: ModelMessage[] = [{ role: "user", content: "Pay inv-7." }];
const CHAT = { run: "chat" };

function shop(options: SupervisorOptions = {}) {
  const [supervisor, paid] = [inMemory(options), [] as number[]];
  supervisor.declare("pay", { effect: "irreversible" });
  const pay = tool({ inputSchema: invoice, execute: ({ amount }) => paid.push(amount) });
  return { supervisor, paid, tools: { pay } };
}

for (const streams of [false, true]) {
  /** Gives `messages` with the reply. */
  async function chat(
    { supervisor, tools }: ReturnType<typeof shop>,
    messages: ModelMessage[],
    status: "approved" | "user-approval",
    ...turns: Calls[]
  ) {
    const leeway = supervise(supervisor, tools, CHAT);
    const model = sdkModel(replies(...turns));
    const settings = { model, messages, toolApproval: () => status, ...leeway };
    const result = streams ? streamText(settings) : await generateText(settings);
    return [...messages, ...(await addedBy(result))];
  }

  describe(`${streams ? "streamText" : "generateText"} with \`toolApproval\``, () => {
    test("its approval does not stand for the one that Leeway needs", async () => {
      const world = shop({ interruptOn: { pay: true } });
      const messages = await chat(world, ASK, "approved", PAY);
      assert.deepEqual(world.paid, []);
      await world.supervisor.approve(await only(world.supervisor.reviews()));
      await chat(world, (await resume(world.supervisor, messages, CHAT)) ?? [], "approved");
      assert.deepEqual(world.paid, [120]);
    });

    test("a person's answer to its question runs the call", async () => {
      const world = shop();
      const messages = await chat(world, ASK, "user-approval", PAY);
      assert.deepEqual(world.paid, []);
      const [, approvalId = ""] = /"approvalId":"([^"]+)"/.exec(JSON.stringify(messages)) ?? [];
      const content = [{ type: "tool-approval-response" as const, approvalId, approved: true }];
      await chat(world, [...messages, { role: "tool", content }], "user-approval");
      assert.deepEqual(world.paid, [120]);
    });

    test("parallel calls count as one turn, and a loop is still found", async () => {
      const alarms: Alarm[] = [];
      const world = shop({ onAlarm: (alarm) => alarms.push(alarm) });
      world.supervisor.declare("search", { effect: "read_only" });
      Object.assign(world.tools, {
        search: tool({ inputSchema: invoice, execute: () => "No results." }),
      });
      const search: Calls = [["search", INVOICE]];
      const messages = await chat(world, ASK, "approved", Array(6).fill(search).flat());
      assert.equal(alarms.length, 0);
      await chat(world, messages, "approved", ...Array(20).fill(search));
      assert.equal(alarms.at(-1)?.level, "stop");
    });

    test("a turn that is sent again pays once, and a person's new words pay again", async () => {
      const world = shop();
      await chat(world, ASK, "approved", PAY);
      const messages = await chat(world, ASK, "approved", PAY);
      assert.deepEqual(world.paid, [120]);
      await chat(world, [...messages, { role: "user", content: "Pay it again." }], "approved", PAY);
      assert.deepEqual(world.paid, [120, 120]);
    });
  });
}

test("a tool gets its own context, and labels come from the runtime's", async () => {
  const supervisor = inMemory();
  const pay = tool({
    description: ({ context }) => `Pays from ${context.account}.`,
    inputSchema: invoice,
    contextSchema: z.object({ account: z.string() }),
    execute: (_, { context }) => `paid from ${context.account}`,
  });
  const labels = (context: { tenant: string }) => ({ tenant: context.tenant });
  const agent = new ToolLoopAgent({
    model: sdkModel(replies(PAY)),
    runtimeContext: { tenant: "acme" },
    toolsContext: { pay: { account: "main" } },
    ...supervise(supervisor, { pay }, { ...CHAT, labels }),
  });
  const { staticToolResults } = await agent.generate({ messages: ASK });
  assert.equal((await only(staticToolResults)).output satisfies string, "paid from main");
  assert.deepEqual((await only(supervisor.runs())).labels, { tenant: "acme" });
});

test("chats that start from one array of messages keep their own labels", async () => {
  const { supervisor, tools } = shop();
  const labels = (context: { tenant: string }) => context;
  const chat = (tenant: string) =>
    generateText({
      model: sdkModel(replies(PAY)),
      messages: ASK,
      runtimeContext: { tenant },
      ...supervise(supervisor, tools, { run: tenant, labels }),
    });
  await Promise.all([chat("acme"), chat("zenith")]);
  const runs = await supervisor.runs();
  assert.deepEqual(runs.map((it) => it.labels.tenant).sort(), ["acme", "zenith"]);
});

test("a `prepareStep` around Leeway's keeps its own changes to the messages", async () => {
  const { supervisor, tools } = shop();
  const labels = (context: { tenant: string }) => context;
  const leeway = supervise(supervisor, tools, { ...CHAT, labels });
  const model = sdkModel(replies(PAY));
  await generateText({
    model,
    messages: ASK,
    runtimeContext: { tenant: "acme" },
    ...leeway,
    async prepareStep(step) {
      const opening: ModelMessage = { role: "user", content: `Step ${step.stepNumber}.` };
      const messages = [opening, ...step.messages.slice(1)];
      const prepared = await leeway.prepareStep({ ...step, messages });
      return { ...prepared, messages: prepared.messages.map((it) => ({ ...it })) };
    },
  });
  assert.match(JSON.stringify(model.doGenerateCalls.at(-1)?.prompt), /Step 1/);
  assert.deepEqual((await only(supervisor.runs())).labels, { tenant: "acme" });
});

test("`require` loads the adapter, though the SDK is only an ES module", async () => {
  const program = `
    console.log(require("ai/package.json").version[0], typeof require("leeway-ai/ai").supervise);`;
  assert.equal(await execute(".", [process.execPath, "--eval", program]), "7 function");
});
