// A worker that refunds orders: refunder.mjs NAME WORKERS ORDER... It starts once all are ready.

import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Denied, Supervisor } from "leeway-ai";

const [name = "", workers, ...orders] = process.argv.slice(2);
const supervisor = new Supervisor({
  store: process.env.STORE ?? "sqlite:///leeway.db",
  limits: [{ name: "daily", tool: "refund", sum: "args.amount", max: "0.7", windowMs: 86_400_000 }],
});
const refund = supervisor.tool(
  "refund",
  { effect: "irreversible", key: "order", scope: "store", reconcile: () => null },
  ({ order }: { order: string; amount: number }) => {
    if (name === "dead") process.kill(process.pid, "SIGKILL");
    appendFileSync("bank", `${order}\n`);
    return `${order} by ${name}`;
  },
);

await supervisor.run(name, { labels: { region: "eu" } }, async () => {
  appendFileSync("ready", ".");
  while (readFileSync("ready").length < Number(workers)) await setTimeout(1);
  for (const order of orders) {
    try {
      console.log(await refund({ order, amount: 0.1 }));
    } catch (error) {
      if (!(error instanceof Denied)) throw error;
      console.log(error.rule);
    }
  }
});
