// One turn of a chat that pays invoices, on the Vercel AI SDK.

import { type LanguageModel, type ModelMessage, streamText, tool } from "ai";
import { Supervisor } from "leeway-ai";
import { resume, supervise } from "leeway-ai/ai";
import { z } from "zod";

const supervisor = new Supervisor({
  store: "sqlite:///leeway.db",
  interruptOn: { pay: { when: "amount > 500" } },
  // Whoever writes to the chat must not approve. People decide in the console or by `leeway review`.
  approvals: { refuseChannels: ["chat"] },
});
supervisor.declare("pay", { effect: "irreversible", key: "invoice" });

const tools = {
  pay: tool({
    description: "Pay an invoice.",
    inputSchema: z.object({ invoice: z.string(), amount: z.number() }),
    execute({ invoice, amount }) {
      console.log(`paying ${amount} for ${invoice}`);
      return { receipt: invoice };
    },
  }),
};

/** However often a turn is sent again, and to whichever server, each invoice is paid once. */
export function reply(model: LanguageModel, chatId: string, messages: ModelMessage[]) {
  return streamText({ model, messages, ...supervise(supervisor, tools, { run: chatId }) });
}

/** Call this for each review that `supervisor.waitForDecisions` gives. Its `run` is the chat's id. */
export async function carryOn(model: LanguageModel, chatId: string, stored: ModelMessage[]) {
  const messages = await resume(supervisor, stored, { run: chatId });
  return messages && { messages, result: reply(model, chatId, messages) };
}
