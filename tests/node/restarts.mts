// Has an agent pay an invoice: restarts.mjs HOW [dies]. It may be killed before the model's last reply.

import { generateText, tool } from "ai";
import { Supervisor } from "leeway-ai";
import { supervise } from "leeway-ai/ai";
import { ChatModel, type Script, sdkModel } from "./models.mjs";
import { INVOICE, invoice } from "./rig.mjs";

const [how, dies] = process.argv.slice(2);
const messages = [{ role: "user" as const, content: "Pay inv-7." }];
const script: Script = (step) => {
  if (step > 0 && dies) process.kill(process.pid, "SIGKILL");
  return step === 0 ? [["pay", INVOICE]] : [];
};

if (how === "streamText") {
  const { reply } = await import("../../examples/node/ai-sdk.mjs");
  const [first] = await reply(sdkModel(script), "chat", messages).steps;
  console.log(JSON.stringify(first?.toolResults[0]?.output));
} else if (how === "createAgent") {
  const { accountant } = await import("../../examples/node/langchain.mjs");
  const state = await accountant(new ChatModel(script)).invoke(
    { messages },
    { configurable: { thread_id: "chat" } },
  );
  console.log(state.messages[2]?.text);
} else {
  const supervisor = new Supervisor({ store: "sqlite:///leeway.db" });
  const pay = supervisor.tool("pay", { effect: "irreversible", schema: invoice }, (order) => {
    console.log(`paying ${order.amount} for ${order.invoice}`);
    return `receipt for ${order.invoice}`;
  });
  const tools = { pay: tool({ inputSchema: invoice, execute: (order) => pay(order) }) };
  const { steps } = await supervisor.run("chat", () =>
    generateText({ model: sdkModel(script), messages, ...supervise(supervisor, tools) }),
  );
  console.log(steps[0]?.toolResults[0]?.output);
}
