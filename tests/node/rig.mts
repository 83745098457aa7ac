/** Folders, processes and a bank, for the tests. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Supervisor, type SupervisorOptions } from "leeway-ai";
import { z } from "zod";

const scratch = mkdtempSync(join(tmpdir(), "leeway-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export const invoice = z.object({ invoice: z.string(), amount: z.number() });
export const INVOICE = { invoice: "inv-7", amount: 120 };

export function newFolder(): string {
  return mkdtempSync(join(scratch, "test-"));
}

export function beside(path: string): string {
  return fileURLToPath(new URL(path, import.meta.url));
}

/** An interpreter that has the Python package. */
export function python(): string {
  assert(process.env.PYTHON, "PYTHON is not set: see tests/node/suite");
  return process.env.PYTHON;
}

/** Runs a program to its end, checks how it ended, and gives what it printed. */
export async function execute(
  cwd: string,
  [program = "", ...args]: string[],
  ending: 0 | "SIGKILL" = 0,
) {
  const child = spawn(program, args, { cwd, timeout: 120_000 });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      printed[name] += text;
    });
  }
  const [code, signal] = await once(child, "close");
  assert.equal(signal ?? code, ending, printed.stderr + printed.stdout);
  return printed.stdout.trim();
}

export function inMemory(options: SupervisorOptions = {}): Supervisor {
  return new Supervisor({ store: "memory:", ...options });
}

export function bank(options: SupervisorOptions = {}) {
  const [supervisor, paid] = [inMemory(options), [] as number[]];
  const pay = supervisor.tool(
    "pay",
    { effect: "irreversible", key: "invoice", schema: invoice },
    ({ amount }) => `receipt ${paid.push(amount)}`,
  );
  return { supervisor, pay, paid };
}

export async function only<T>(items: Promise<T[]> | T[]): Promise<T> {
  const [first, ...others] = await items;
  assert(first !== undefined && others.length === 0, "there should be exactly one");
  return first;
}

export async function states(supervisor: Supervisor, run: string): Promise<string[]> {
  return (await supervisor.effects(run)).map((effect) => effect.state);
}

/** A promise that the test settles. */
export function gate(): { opened: Promise<void>; open(): void } {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
