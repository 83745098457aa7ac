// Node's side of run.py: it reads a batch of work from each line, and prints µs for each item.

import { createInterface } from "node:readline";
import { Detector, Supervisor } from "../../bindings/node/dist/index.mjs";

const detector = new Detector();

async function check({ steps }) {
  const started = process.cpuUsage();
  for (const [args, result] of steps) await detector.record("read", args, result);
  const { user, system } = process.cpuUsage(started);
  return (user + system) / steps.length;
}

function call({ invoices, folder }) {
  const supervisor = new Supervisor({ store: `sqlite:///${folder}/node.db` });
  const pay = supervisor.tool("pay", { effect: "irreversible", key: "invoice" }, ({ invoice }) => ({
    receipt: invoice,
  }));
  return supervisor.run(async () => {
    const started = performance.now();
    for (const invoice of invoices) await pay({ invoice, amount: 120 });
    return ((performance.now() - started) / invoices.length) * 1000;
  });
}

for await (const line of createInterface({ input: process.stdin })) {
  const work = JSON.parse(line);
  console.log(String(await (work.steps ? check(work) : call(work))));
}
