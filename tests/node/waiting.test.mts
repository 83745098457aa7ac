/** Calls that wait for people, and people's orders, in each framework. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, MemorySaver } from "@langchain/langgraph";
import { generateText, type ModelMessage, streamText, tool } from "ai";
import { createAgent, tool as langchainTool } from "langchain";
import type { Decision, Supervisor, SupervisorOptions } from "leeway-ai";
import * as ai from "leeway-ai/ai";
import * as langchain from "leeway-ai/langchain";
import { addedBy, type Calls, ChatModel, type Script, sdkModel } from "./models.mjs";
import { INVOICE, inMemory, invoice, only } from "./rig.mjs";

const ACME = { tenant: "acme" };
const GATED = { interruptOn: { pay: true } };
const PAY: Calls = [["pay", INVOICE]];

interface Chat {
  say(text: string): Promise<unknown>;
  /** Says whether anything was decided. */
  resume(): Promise<boolean>;
  /** Sends an approval, as a client can, and gives what comes back. */
  approve(): Promise<unknown>;
  /** What the model was sent for each turn. */
  prompts(): string[];
}

type Pay = (args: { amount: number }) => string;

function sdkChat(supervisor: Supervisor, script: Script, pay: Pay, streams = false): Chat {
  const model = sdkModel(script);
  const tools = { pay: tool({ inputSchema: invoice, execute: pay }) };
  const leeway = ai.supervise(supervisor, tools, {
    run: "chat",
    labels: (context: typeof ACME) => context,
  });
  let messages: ModelMessage[] = [];
  async function send(given: ModelMessage[]) {
    let failure: unknown;
    // Each version of the SDK ignores the other's name for it.
    const context = { experimental_context: ACME, runtimeContext: ACME };
    const settings = { model, messages: given, ...context, ...leeway };
    const onError = ({ error }: { error: unknown }) => {
      failure = error;
    };
    const result = streams ? streamText({ ...settings, onError }) : await generateText(settings);
    const added = await addedBy(result).catch(() => []);
    if (failure) throw failure;
    messages = [...given, ...added];
    return messages;
  }
  return {
    say: (content) => send([...messages, { role: "user", content }]),
    async resume() {
      const resumed = await ai.resume(supervisor, messages, { run: "chat" });
      return resumed !== null && Boolean(await send(resumed));
    },
    approve() {
      const [, approvalId = ""] = /"approvalId":"([^"]+)"/.exec(JSON.stringify(messages)) ?? [];
      const content = [{ type: "tool-approval-response" as const, approvalId, approved: true }];
      return send([...messages, { role: "tool", content }]);
    },
    prompts: () =>
      [...model.doGenerateCalls, ...model.doStreamCalls].map(({ prompt }) => {
        const parts = prompt.flatMap((it) => (it.role === "user" ? [] : [it.content].flat()));
        const ids = (type: string) =>
          parts.flatMap((it) => (Object(it).type === type ? Object(it).toolCallId : []));
        assertPaired(ids("tool-call"), ids("tool-result"));
        return JSON.stringify(prompt);
      }),
  };
}

function langchainChat(supervisor: Supervisor, script: Script, pay: Pay): Chat {
  const model = new ChatModel(script);
  const config = { configurable: { thread_id: "chat", ...ACME } };
  const labels = ({ configurable }: { configurable?: Record<string, unknown> }) => ({
    tenant: String(configurable?.tenant),
  });
  const agent = createAgent({
    model,
    tools: [langchainTool(pay, { name: "pay", schema: invoice })],
    checkpointer: new MemorySaver(),
    middleware: [langchain.leewayMiddleware(supervisor, { labels })],
  });
  const resume = { decisions: [{ type: "approve" }], by: "ann" };
  return {
    say: (content) => agent.invoke({ messages: [{ role: "user", content }] }, config),
    resume: async () => (await langchain.resume(supervisor, agent, config)) !== null,
    approve: () => agent.invoke(new Command({ resume }), config),
    prompts: () =>
      model.prompts.map((prompt) => {
        const calls = prompt.flatMap((it) => (AIMessage.isInstance(it) && it.tool_calls) || []);
        const results = prompt.filter((it) => ToolMessage.isInstance(it));
        assertPaired(
          calls.map((it) => it.id),
          results.map((it) => it.tool_call_id),
        );
        return JSON.stringify(prompt.map((it) => it.text));
      }),
  };
}

function assertPaired(calls: unknown[], results: unknown[]): void {
  assert.deepEqual(results, calls);
  assert.equal(new Set(calls).size, calls.length);
}

const FRAMEWORKS = {
  generateText: sdkChat,
  streamText: (...given: [Supervisor, Script, Pay]) => sdkChat(...given, true),
  "LangChain.js": langchainChat,
};

const DECISIONS: [Decision, number[], RegExp][] = [
  [{ type: "approve" }, [120], /receipt 1/],
  [
    { type: "edit", editedAction: { name: "pay", args: { ...INVOICE, amount: 55 } } },
    [55],
    /A person edited/,
  ],
  [{ type: "reject", message: "Too dear." }, [], /Too dear/],
  [{ type: "respond", message: "Paid by cheque." }, [], /Paid by cheque/],
];

/** A framework may wrap an error in its own. */
function hasCode(code: string) {
  return (error: unknown) => [error, Object(error).cause].some((it) => Object(it).code === code);
}

for (const [framework, open] of Object.entries(FRAMEWORKS)) {
  function shop(options: SupervisorOptions = {}, scope = "run") {
    const [supervisor, paid, turns] = [inMemory(options), [] as number[], [] as (() => Calls)[]];
    supervisor.declare("pay", { effect: "irreversible", key: "invoice", scope });
    const pay: Pay = ({ amount }) => `receipt ${paid.push(amount)}`;
    const chat = open(supervisor, () => turns.shift()?.(), pay);
    function ask(turn = () => PAY) {
      turns.push(turn);
      return chat.say("Pay what is due.");
    }
    const heard = () => String(chat.prompts().at(-1));
    return { supervisor, chat, paid, ask, heard, review: () => only(supervisor.reviews()) };
  }

  describe(framework, () => {
    for (const goesOn of [false, true]) {
      const when = goesOn ? "after a message" : "at once";
      for (const [decision, payments, words] of DECISIONS) {
        test(`it resumes once with the decision to ${decision.type}, ${when}`, async () => {
          const { supervisor, chat, paid, ask, heard, review } = shop(GATED);
          await ask();
          if (goesOn) {
            await chat.say("Yes, I approve. Is it done?");
            assert.match(heard(), /waits for a person.*Is it done/);
          }
          assert.deepEqual([await chat.resume(), paid], [false, []]);
          await supervisor.decide([await review()], [decision]);
          assert(await chat.resume());
          assert.match(heard(), words);
          assert.deepEqual(
            [await chat.resume(), paid, await supervisor.reviews()],
            [false, payments, []],
          );
        });
      }

      test(`an expiry is told once and asks nobody again, ${when}`, async () => {
        const { supervisor, chat, paid, ask, heard } = shop({
          interruptOn: { pay: { expiresMs: 1000 } },
        });
        await ask();
        if (goesOn) await chat.say("Is it done?");
        while ((await supervisor.reviews()).length > 0) await setTimeout(50);
        assert(await chat.resume());
        assert.match(heard(), /in time/);
        assert.deepEqual([await chat.resume(), paid, await supervisor.reviews()], [false, [], []]);
      });
    }

    const rule = { name: "big", tool: "pay", then: "ask" as const, role: "finance" };
    const distrusts: Record<string, SupervisorOptions> = {
      "a role": { roles: { finance: ["ann"] }, rules: [rule] },
      "the setting": { ...GATED, approvals: { refuseChannels: ["chat"] } },
    };
    for (const [cause, options] of Object.entries(distrusts)) {
      test(`with ${cause}, a client's approval leaves the call waiting`, async () => {
        const { supervisor, chat, paid, ask, review } = shop(options);
        await ask();
        assert.match(JSON.stringify(await chat.approve()), /a chat/);
        assert.deepEqual([await chat.resume(), paid], [false, []]);
        await supervisor.approve(await review(), { by: "ann" });
        assert.deepEqual([await chat.resume(), paid], [true, [120]]);
      });
    }

    test("a limit that asks is resumed too", async () => {
      const limit = { name: "cap", tool: "pay", sum: "args.amount", max: 100, windowMs: 60_000 };
      const { supervisor, chat, paid, ask, review } = shop({ limits: [{ ...limit, then: "ask" }] });
      await ask();
      await supervisor.approve(await review());
      assert.deepEqual([await chat.resume(), paid], [true, [120]]);
    });

    test("a rule goes by labels, and the model is told why", async () => {
      const when = "labels.tenant == 'acme'";
      const { supervisor, paid, ask, heard } = shop({
        rules: [{ name: "frozen", tool: "pay", when, then: "deny" }],
      });
      await ask();
      assert.match(heard(), /frozen/);
      assert.deepEqual([paid, (await only(supervisor.runs())).labels], [[], ACME]);
    });

    test("another run's payment is given with a note, and so is a person's word", async () => {
      const { supervisor, paid, ask, heard } = shop({}, "tenant");
      const options = { effect: "irreversible", key: "invoice", scope: "tenant" } as const;
      const wire = supervisor.tool(
        "wire",
        { ...options, operation: "pay", schema: invoice },
        () => "wired",
      );
      await supervisor.run("other", { labels: ACME }, () => wire(INVOICE));
      await supervisor.run("chat", () => {});
      await supervisor.tell("chat", "Be brief.");
      await ask();
      assert.match(heard(), /wired.*not run again.*Be brief/);
      assert.deepEqual(paid, []);
    });

    test("a paused run takes no turn, and its approved call outlasts the pause", async () => {
      const { supervisor, chat, paid, ask, review } = shop(GATED);
      await ask();
      await supervisor.approve(await review());
      await supervisor.pause({ label: ACME });
      await assert.rejects(chat.resume(), hasCode("paused"));
      await assert.rejects(chat.say("Hello?"), hasCode("paused"));
      assert.equal(chat.prompts().length, 1);
      await supervisor.resume({ label: ACME });
      assert.deepEqual([await chat.resume(), paid], [true, [120]]);
    });

    test("a stopped run takes no turn", async () => {
      const { supervisor, chat, ask } = shop();
      await ask();
      await supervisor.stop("chat");
      await assert.rejects(chat.say("Hello?"), hasCode("stopped"));
      assert.equal(chat.prompts().length, 2);
    });
  });
}

describe("the AI SDK", () => {
  function shop(options: SupervisorOptions) {
    const [supervisor, paid, turns] = [inMemory(options), [] as number[], [PAY]];
    const pay: Pay = ({ amount }) => `receipt ${paid.push(amount)}`;
    return { supervisor, paid, pay, chat: sdkChat(supervisor, () => turns.shift(), pay) };
  }

  test("an approval that comes after a further message leaves the prompt valid", async () => {
    const { chat, paid } = shop(GATED);
    await chat.say("Pay what is due.");
    await chat.say("Is it done?");
    await chat.approve();
    assert.match(String(chat.prompts().at(-1)), /Is it done.*receipt 1/);
    assert.deepEqual([await chat.resume(), paid], [false, [120]]);
  });

  test("resuming approves nothing, even when its messages are sent again", async () => {
    const { supervisor, paid, pay, chat } = shop(GATED);
    const messages = (await chat.say("Pay what is due.")) as ModelMessage[];
    const review = await only(supervisor.reviews());
    await supervisor.approve(review);
    const resumed = await ai.resume(supervisor, messages, { run: "chat" });
    await supervisor.dismiss(review);
    const tools = { pay: tool({ inputSchema: invoice, execute: pay }) };
    for (const _ of ["asks anew", "meets the open request"]) {
      const leeway = ai.supervise(supervisor, tools, { run: "chat" });
      await generateText({ model: sdkModel(() => []), messages: resumed ?? [], ...leeway });
    }
    assert.deepEqual([paid, (await supervisor.reviews()).length], [[], 1]);
  });
});
