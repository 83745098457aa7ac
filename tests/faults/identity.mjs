// Makes a call for each line of arguments, and prints its source and its idempotency key.

import { readFileSync } from "node:fs";
import { Supervisor } from "leeway-ai";
import { z } from "zod";

const schema = z.object({
  number: z.coerce.number(),
  id: z.uuid(),
  lines: z.array(z.object({ price: z.coerce.number() })),
  at: z.iso.datetime({ offset: true }).transform((text) => new Date(text)),
  tags: z.array(z.string()).transform((tags) => new Set(tags.map((it) => it.normalize()))),
  currency: z.string().default("EUR"),
});

const supervisor = new Supervisor({ store: process.argv[2] });
const options = { effect: "irreversible", key: Object.keys(schema.shape), schema };
supervisor.tool("pay", options, (_, call) => call.idempotencyKey);

await supervisor.run("run", async (run) => {
  for (const line of readFileSync(0, "utf8").split("\n")) {
    const reply = await run.dispatch({ tool: "pay", arguments: JSON.parse(line) });
    console.log(reply.source, reply.result);
  }
});
