/** Keys and limits on the stores that have a server, and on RocksDB. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type TestContext, test } from "node:test";
import { beside, execute, newFolder } from "./rig.mjs";

async function storeOf(kind: string, t: TestContext): Promise<string> {
  if (kind === "rocksdb") return "rocksdb:///store";
  const script = spawn(beside(`../../../../../scripts/${kind}`), { stdio: ["pipe", "pipe", 2] });
  assert.ok(script.stdin && script.stdout);
  t.after(() => {
    script.stdin?.end();
    return once(script, "exit");
  });
  for await (const url of createInterface(script.stdout)) return url;
  throw new Error(`scripts/${kind} did not start its server`);
}

for (const kind of ["s3", "restate", "rocksdb"]) {
  test(`processes on ${kind} refund each order once, and fill a limit exactly`, async (t) => {
    const folder = newFolder();
    const worker = ["env", `STORE=${await storeOf(kind, t)}`, process.execPath];
    const refund = (name: string, orders: string) =>
      execute(folder, [...worker, beside("refunder.mjs"), name, "1", ...orders]);
    await refund("x", "abcd");
    const told = await Promise.all([refund("y", "aefg"), refund("z", "ahij")]);
    assert.ok(told.every((lines) => lines.startsWith("a by x")));
    assert.equal(told.join().match(/daily/g)?.length, 3);
    assert.equal(readFileSync(join(folder, "bank"), "utf8").trim().split("\n").length, 7);
  });
}
