// An agent that pays invoices, on LangChain.js.

import type { LanguageModelLike } from "@langchain/core/language_models/base";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, tool } from "langchain";
import { Supervisor } from "leeway-ai";
import { leewayMiddleware, resume } from "leeway-ai/langchain";
import { z } from "zod";

const supervisor = new Supervisor({
  store: "sqlite:///leeway.db",
  interruptOn: { pay: { when: "amount > 500" } },
  // Whoever writes to the chat must not approve. People decide in the console or by `leeway review`.
  approvals: { refuseChannels: ["chat"] },
});
supervisor.declare("pay", { effect: "irreversible", key: "invoice" });

const pay = tool(
  ({ invoice, amount }) => {
    console.log(`paying ${amount} for ${invoice}`);
    return `receipt for ${invoice}`;
  },
  {
    name: "pay",
    description: "Pay an invoice.",
    schema: z.object({ invoice: z.string(), amount: z.number() }),
  },
);

/** Each thread is a run, in which each invoice is paid once, even after a restart. */
export function accountant(model: LanguageModelLike) {
  const middleware = [leewayMiddleware(supervisor)];
  return createAgent({ model, tools: [pay], middleware, checkpointer: new MemorySaver() });
}

/** Call this for each review that `supervisor.waitForDecisions` gives. Its `run` is the thread. */
export function carryOn(agent: ReturnType<typeof accountant>, thread: string) {
  return resume(supervisor, agent, { configurable: { thread_id: thread } });
}
