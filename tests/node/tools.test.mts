import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  Conflict,
  Duplicate,
  InvalidCall,
  InvalidSetting,
  NeedsReview,
  NotApplied,
  RunBusy,
  RunClosed,
  ToolTimeout,
} from "leeway-ai";
import { z } from "zod";
import { bank, gate, INVOICE, inMemory, invoice, only, states } from "./rig.mjs";

test("calls find their own run, however the runs interleave", async () => {
  const supervisor = inMemory();
  const whose = supervisor.tool("whose", { effect: "read_only" }, (_, { run }) => run.id);
  const ids = Array.from({ length: 40 }, (_, place) => `run-${place}`);
  const found = ids.map((id) => supervisor.run(id, () => setImmediate().then(() => whose({}))));
  assert.deepEqual(await Promise.all(found), ids);
  await assert.rejects(whose({}), RunClosed);
});

test("identical calls at once pay once", async () => {
  const { supervisor, pay, paid } = bank();
  const receipts = await supervisor.run(() => Promise.all([1, 2, 3].map(() => pay(INVOICE))));
  assert.deepEqual([new Set(receipts), paid], [new Set(["receipt 1"]), [120]]);
});

test("refusals are typed, and carry what was recorded", async () => {
  const { supervisor, pay } = bank();
  const send = supervisor.tool("send", { effect: "irreversible" }, () => ({ id: 1 }));
  await supervisor.run("r", async () => {
    await Promise.all([pay(INVOICE), send({})]);
    const conflict = await pay({ ...INVOICE, amount: 1 }).catch((error) => error);
    assert(conflict instanceof Conflict);
    assert.deepEqual(
      [conflict.name, conflict.code, conflict.recorded],
      ["Conflict", "conflict", INVOICE],
    );
    const duplicate = await send({}).catch((error) => error);
    assert(duplicate instanceof Duplicate);
    assert.deepEqual(duplicate.result, { id: 1 });
    await assert.rejects(supervisor.open("r"), RunBusy);
  });
});

test("a schema types, checks and completes the arguments", async () => {
  const supervisor = inMemory();
  const schema = z.object({
    day: z.iso.date().transform((it) => new Date(it)),
    seats: z.number().default(2),
  });
  const book = supervisor.tool("book", { effect: "irreversible", schema }, ({ day, seats }) => ({
    day,
    seats,
  }));
  const first = await supervisor.run("r", () => book({ day: "2027-01-05" }));
  assert.deepEqual(first, { day: new Date("2027-01-05"), seats: 2 });
  await supervisor.run("r", async () => {
    const { day } = await book({ seats: 2, day: "2027-01-05" });
    // @ts-expect-error: a replayed date is a string.
    assert.equal(day.getTime, undefined);
    assert.equal(day, "2027-01-05T00:00:00.000Z");
    // @ts-expect-error: the day is a string.
    await assert.rejects(book({ day: 5 }), { name: "InvalidCall", message: /`day`: / });
  });
  // @ts-expect-error: there is no such argument.
  assert.throws(() => supervisor.tool("typo", { schema, key: "dya" }, () => 1), InvalidSetting);
});

test("arguments that never fit are a loop", async () => {
  const { supervisor } = bank();
  const codes = new Set();
  await supervisor.run(async (run) => {
    for (let lap = 0; lap < 15; lap++) {
      codes.add(await run.call("pay", { ...INVOICE, amount: "all" }).catch((error) => error.code));
    }
  });
  assert.deepEqual([...codes], ["invalid_arguments", "loop_blocked"]);
});

test("a misspelt option is refused", async () => {
  // @ts-expect-error
  assert.throws(() => inMemory({ interupt: {} }), /`interupt` is not one of/);
  // @ts-expect-error
  assert.throws(() => inMemory().tool("pay", { efect: "irreversible" }, () => 1), /`efect`/);
  // @ts-expect-error
  await assert.rejects(inMemory({ loops: { lapz: 2 } }).ready(), /laps/);
  await assert.rejects(bank({ interruptOn: { pya: true } }).supervisor.ready(), /pya/);
});

test("arguments that JSON would blur are refused, and nothing runs", async () => {
  const supervisor = inMemory();
  const send = supervisor.tool("send", {}, (_: { value: unknown }) => assert.fail("it ran"));
  const circle: unknown[] = [];
  circle.push(circle);
  await supervisor.run(async () => {
    for (const value of [
      new Set([1]),
      new Map(),
      Number.NaN,
      () => 1,
      circle,
      [2 ** 60],
      2 ** 90,
    ]) {
      await assert.rejects(send({ value }), InvalidCall);
    }
  });
});

test("any JSON value comes back from the store as it went in", async () => {
  let seed = 1;
  const pick = <T,>(items: T[]) => {
    seed = (seed * 48271) % 2147483647;
    return items[seed % items.length] as T;
  };
  const leaves = [
    null,
    true,
    -0.5,
    1e-7,
    6.02e23,
    0.1 + 0.2,
    2 ** 53 - 1,
    -(2n ** 70n),
    "",
    "\\",
    '"12345678901234567890"',
    "é\u{1F642}\n",
  ];
  const value = (depth: number): unknown =>
    depth === 0
      ? pick(leaves)
      : pick([
          () => [value(depth - 1), value(0)],
          () => ({ [String(value(0))]: value(depth - 1) }),
        ])();
  const values = [
    ...Array.from({ length: 100 }, () => value(pick([0, 1, 2, 3]))),
    1e20,
    "half a pair \ud83d",
  ];
  const supervisor = inMemory({ loops: { observeOnly: true } });
  let made = 0;
  const make = supervisor.tool(
    "make",
    { effect: "idempotent" },
    (_: { place: number }) => values[made++],
  );
  for (const _ of ["made", "replayed"]) {
    await supervisor.run("r", async () => {
      for (const [place, expected] of values.entries())
        assert.deepEqual(await make({ place }), expected);
    });
  }
  assert.equal(made, values.length);
});

test("an error reaches the caller as it is, and leaves a doubt unless nothing changed", async () => {
  const supervisor = inMemory();
  const errors = [new NotApplied("declined"), new RangeError("too much"), "thrown text"];
  const notApplied = (error: unknown) => error instanceof RangeError;
  const fail = supervisor.tool(
    "fail",
    { effect: "irreversible", notApplied },
    (it: { place: number }) => Promise.reject(errors[it.place]),
  );
  await supervisor.run("r", async () => {
    for (const [place, error] of errors.entries())
      await assert.rejects(fail({ place }), (it) => it === error);
    await assert.rejects(fail({ place: 2 }), NeedsReview);
  });
  assert.deepEqual(await states(supervisor, "r"), ["not_applied", "not_applied", "unknown"]);
});

test("a tool's result schema is stored, for the console to check a person's result", async () => {
  const supervisor = inMemory();
  const resultSchema = { type: "string", pattern: "^rcpt-" };
  const pay = supervisor.tool("pay", { effect: "irreversible", resultSchema }, () => "rcpt-1");
  await supervisor.run("r", () => pay({}));
  const started = (await supervisor.history("r")).filter((it) => it.kind === "effect_started");
  assert.deepEqual((await only(started)).details.result_schema, resultSchema);
});

test("a result that cannot be stored still reaches the caller", async () => {
  const supervisor = inMemory();
  const send = supervisor.tool("send", { effect: "irreversible" }, () => new Set([1]));
  assert.deepEqual(await supervisor.run("r", () => send({})), new Set([1]));
  assert.deepEqual(await states(supervisor, "r"), ["unknown"]);
});

test("a timeout aborts the tool's signal, and its late result is kept", async () => {
  const supervisor = inMemory();
  const slow = supervisor.tool(
    "slow",
    { effect: "irreversible", timeoutMs: 5 },
    (_, { signal }) =>
      new Promise((resolve) => signal.addEventListener("abort", () => resolve("late receipt"))),
  );
  await supervisor.run(async (run) => {
    await assert.rejects(slow({}), ToolTimeout);
    while (!JSON.stringify(await run.history()).includes("late receipt")) await setImmediate();
  });
});

test("an abort before the start runs nothing, and one after it leaves a doubt", async () => {
  const [supervisor, controller] = [inMemory(), new AbortController()];
  const hang = supervisor.tool(
    "hang",
    { effect: "irreversible" },
    () => new Promise(() => controller.abort(new Error("enough"))),
  );
  await supervisor.run("r", async () => {
    await assert.rejects(hang({}, { signal: AbortSignal.abort(new Error("early")) }), /early/);
    await assert.rejects(hang({}, { signal: controller.signal }), /enough/);
  });
  assert.deepEqual(await states(supervisor, "r"), ["unknown"]);
});

test("a run that fails waits for the calls that have started", async () => {
  const [supervisor, started, end] = [inMemory(), gate(), gate()];
  const slow = supervisor.tool("slow", { effect: "irreversible" }, () => {
    started.open();
    return end.opened;
  });
  const failing = started.opened.then(() => {
    setTimeout(end.open, 50);
    throw new Error("another call failed");
  });
  await assert.rejects(
    supervisor.run("r", () => Promise.all([slow({}), failing])),
    /another/,
  );
  assert.deepEqual(await states(supervisor, "r"), ["done"]);
});

for (const [answer, runs, outcome] of [
  ["found", 1, "found"],
  [null, 2, "paid"],
  [undefined, 1, "needs_review"],
] as const) {
  test(`a reconcile hook that returns ${answer} leads to ${outcome}`, async () => {
    const supervisor = inMemory();
    let tried = 0;
    const reconcile = () => answer as string | null;
    const pay = supervisor.tool(
      "pay",
      { effect: "irreversible", schema: invoice, reconcile },
      () => (tried++ ? "paid" : Promise.reject<string>(new Error("reset"))),
    );
    await assert.rejects(
      supervisor.run("r", () => pay(INVOICE)),
      /reset/,
    );
    const ended = await supervisor.run("r", () => pay(INVOICE)).catch((error) => error.code);
    assert.deepEqual([ended, tried], [outcome, runs]);
  });
}

test("a rollback undoes what it can, newest first", async () => {
  const [{ supervisor, pay }, undone] = [bank(), [] as unknown[]];
  const book = supervisor.tool(
    "book",
    { effect: "compensatable", compensate: ({ room }, { result }) => undone.push([room, result]) },
    ({ room }: { room: string }) => room.length,
  );
  await supervisor.run(async (run) => {
    await book({ room: "attic" });
    await pay(INVOICE);
    await book({ room: "den" });
    assert.equal((await only((await run.rollback()).standing)).tool, "pay");
  });
  assert.deepEqual(undone, [
    ["den", 3],
    ["attic", 5],
  ]);
});

test("a nested call is replayed when its parent runs again", async () => {
  const { supervisor, pay, paid } = bank();
  let tried = 0;
  const settle = supervisor.tool("settle", { effect: "idempotent" }, async () => {
    const receipt = await pay(INVOICE);
    if (tried++ === 0) throw new Error("reset");
    return receipt;
  });
  await assert.rejects(
    supervisor.run("r", () => settle({})),
    /reset/,
  );
  assert.deepEqual([await supervisor.run("r", () => settle({})), paid], ["receipt 1", [120]]);
});

test("from a checkpoint, the same call is a repeat", async () => {
  const supervisor = inMemory();
  const send = supervisor.tool("send", { effect: "irreversible" }, () => "sent");
  const checkpoint = await supervisor.run("r", (run) => send({}).then(() => run.checkpoint()));
  await assert.rejects(
    supervisor.run("r", { checkpoint }, () => send({})),
    Duplicate,
  );
  await assert.rejects(supervisor.open("r", { checkpoint: "{" }), InvalidSetting);
});
