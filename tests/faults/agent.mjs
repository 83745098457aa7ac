// The Node agent. It reads orders, one attempt a line, and says whether it got every result.

import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Duplicate, NotApplied, Refused, retry, Supervisor, ToolTimeout } from "leeway-ai";
import { z } from "zod";

const TIMEOUT_MS = 50;

const schema = z.object({
  number: z.coerce.number(),
  id: z.string().toLowerCase(),
  amount: z.coerce.number(),
  tags: z.array(z.string()).transform((tags) => new Set(tags.map((it) => it.normalize()))),
  memo: z.string(),
  currency: z.string().default("EUR"),
});

class Broke extends Error {}

class Bank {
  faults = new Map();
  underWay = [];

  constructor(world) {
    this.world = world;
  }

  note(verb, number, detail) {
    appendFileSync(this.world, `${verb} ${number} ${detail}\n`);
  }

  kill(number, fault) {
    this.note("fault", number, fault);
    process.kill(process.pid, "SIGKILL");
  }

  later(ms, work) {
    const done = sleep(ms).then(work);
    this.underWay.push(done);
    return done;
  }

  strike(fault, number, serial) {
    if (fault.startsWith("killed")) this.kill(number, fault);
    this.note("fault", number, fault);
    if (fault === "refusal") throw new NotApplied("declined");
    if (fault !== "client timeout") throw new Broke("it broke");
    this.later(10, () => this.note("did", number, serial));
    throw new Broke("fetch failed", { cause: { code: "UND_ERR_HEADERS_TIMEOUT" } });
  }

  async perform(number, serial) {
    const fault = this.faults.get(number);
    this.faults.delete(number);
    if (["killed before", "refusal", "error before", "client timeout"].includes(fault)) {
      this.strike(fault, number, serial);
    }
    if (fault === "timeout") this.note("fault", number, fault);
    const ms = fault === "timeout" ? TIMEOUT_MS + 10 : 0;
    await this.later(ms, () => this.note("did", number, serial));
    if (["killed after", "error after"].includes(fault)) this.strike(fault, number, serial);
    return [`receipt for ${number} under ${serial}`, fault];
  }

  lookUp(number) {
    const found = readFileSync(this.world, "utf8").match(new RegExp(`^did ${number} (.*)`, "m"));
    return found && `receipt for ${number} under ${found[1]}`;
  }
}

function supervisorFor(orders, bank) {
  const middleware = orders.retries ? [retry({ retries: 1, firstDelayMs: 1 })] : [];
  const supervisor = new Supervisor({ store: orders.store, middleware, leaseMs: 600_000 });
  const notify = supervisor.tool("notify", { effect: "idempotent" }, ({ number, fails }) => {
    if (fails) {
      bank.note("fault", number, "nested refusal");
      throw new NotApplied("the mail server is down");
    }
    bank.note("notified", number, "by mail");
    return null;
  });
  async function act({ number }, { tool, idempotencyKey }) {
    const serial = `${tool}-${["put", "book"].includes(tool) ? idempotencyKey : randomUUID()}`;
    const [receipt, fault] = await bank.perform(number, serial);
    if (tool === "checkout") await notify({ number, fails: fault === "nested refusal" });
    return receipt;
  }
  const undo = ({ number }, call) => bank.note("undid", number, `book-${call.idempotencyKey}`);
  const keyed = { effect: "irreversible", key: ["number", "id"], volatile: "memo" };
  for (const [name, options] of Object.entries({
    pay: keyed,
    checkout: keyed,
    mail: { effect: "irreversible" },
    wire: { effect: "irreversible", reconcile: ({ number }) => bank.lookUp(number) },
    bump: { effect: "read_then_write" },
    put: { effect: "idempotent" },
    book: { effect: "compensatable", compensate: undo },
  })) {
    const timeout = orders.has_timeouts && { timeoutMs: TIMEOUT_MS };
    supervisor.tool(name, { schema, ...options, ...timeout }, act);
  }
  return supervisor;
}

async function achieve(run, { number, tool, tries, repeats }, bank) {
  let results = 0;
  for (const { arguments: values, fault, delay } of tries) {
    if (results > repeats) break;
    bank.faults.set(number, fault);
    if (fault === "killed at random") bank.later(delay * 1000, () => bank.kill(number, fault));
    const cancel = new AbortController();
    if (fault === "cancellation") setTimeout(() => cancel.abort(), delay * 1000);
    const result = await run.call(tool, values, { signal: cancel.signal }).catch((error) => {
      if (error instanceof Duplicate) return error.result;
      if (error === cancel.signal.reason) return bank.note("fault", number, fault);
      if (![Refused, ToolTimeout, NotApplied, Broke].some((it) => error instanceof it)) throw error;
    });
    if (result === undefined) continue;
    results++;
    if (fault === "killed when answered") bank.kill(number, fault);
    bank.note("got", number, result);
  }
  return results > 0;
}

for await (const line of createInterface({ input: process.stdin })) {
  const orders = JSON.parse(line);
  const bank = new Bank(orders.world);
  const done = await supervisorFor(orders, bank).run(orders.run, (run) => {
    const lane = async (parity) => {
      const done = [];
      for (const step of orders.steps.filter((_, place) => place % 2 === parity)) {
        done.push(await achieve(run, step, bank));
      }
      return done;
    };
    return Promise.all([lane(0), lane(1)]);
  });
  await Promise.all(bank.underWay);
  console.log(done.flat().every(Boolean));
}
