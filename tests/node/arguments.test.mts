/** A wrong setting or argument gives an error that names it, in plain words. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  callLimit,
  DecisionError,
  Detector,
  LeewayError,
  mustacheSchema,
  pruneContext,
  Refused,
  retry,
  verifyAudit,
} from "leeway-ai";
import { bank, beside, inMemory, newFolder } from "./rig.mjs";

process.chdir(newFolder());

const VALUES = [0, 2.5, [7], { x: 7 }, "x", new Map()];
const JARGON = /invalid (type|value|length)|non-?zero|\b[uf](8|32|64|size)\b|struct |variant/;
const NOWHERE = "http://127.0.0.1:9";
const RULE = { name: "any", tool: "pay", then: "ask" };

/** Gives what is wrong with the errors of `attempt`. */
async function faultsOf(name: string, attempt: (value: never) => unknown): Promise<string[]> {
  const faults: string[] = [];
  // An error may name the item of a list.
  const named = name === "reviews" ? "reviews?" : name;
  const naming = new RegExp(`\`([\\w.[\\]]+\\.)?${named}\\b`);
  let isRefused = false;
  for (const value of VALUES) {
    try {
      await attempt(value as never);
    } catch (error) {
      isRefused = true;
      // Text may be of the right type, and name a file, a run or a tool that does not exist.
      const isNamed = value === "x" || naming.test(String(error));
      // A refusal is about a call or a decision, and is worded for its reader.
      const isRefusal = error instanceof Refused || error instanceof DecisionError;
      if (!(error instanceof LeewayError && (isNamed || isRefusal)) || JARGON.test(String(error))) {
        faults.push(`${name} = ${JSON.stringify(value)}: ${error}`);
      }
    }
  }
  return isRefused ? faults : [`${name} takes anything`];
}

/** The members of a public interface, as the package declares it. */
function keysOf(name: string, file: string): string[] {
  const text = readFileSync(beside(`../../../dist/${file}.d.ts`), "utf8");
  const body = new RegExp(`^export interface ${name}\\b.*?\\n(.*?)^}`, "ms").exec(text)?.[1] ?? "";
  const keys = [...body.matchAll(/^ {4}(\w+)\??:/gm)].map(([, key]) => String(key));
  assert.notDeepEqual(keys, []);
  return keys;
}

const ready = (options: object) => inMemory(options).runs();
const TABLES: [string, string, (table: Record<string, never>) => unknown][] = [
  ["SupervisorOptions", "supervisor", ready],
  ["LoopSettings", "generated/public", (table) => new Detector(table)],
  ["LoopSettings", "generated/public", (loops) => ready({ loops })],
  ["DetectorOptions", "detector", (table) => new Detector(table)],
  ["Calibration", "generated/public", (drift) => ready({ drift })],
  [
    "Embeddings",
    "generated/public",
    (table) => ready({ embeddings: { url: NOWHERE, model: "any", ...table } }),
  ],
  [
    "EmulationModel",
    "generated/public",
    (table) =>
      ready({ emulate: { model: { api: "openai", name: "any", url: NOWHERE, ...table } } }),
  ],
  ["Rule", "generated/public", (table) => ready({ rules: [{ ...RULE, ...table }] })],
  [
    "Limit",
    "generated/public",
    (table) => ready({ limits: [{ ...RULE, sum: "1", max: 1, ...table }] }),
  ],
  ["ApprovalSettings", "generated/public", (approvals) => ready({ approvals })],
  ["PrivacySettings", "generated/public", (privacy) => ready({ privacy })],
  [
    "WaitOptions",
    "ledgers",
    (table) => inMemory().waitForDecisions({ reviews: [], timeoutMs: 0, ...table }),
  ],
  ["Emulation", "settings", (emulate) => inMemory({ emulate }).runs()],
  ["Interrupt", "settings", (pay) => inMemory({ interruptOn: { pay } }).runs()],
  ["RetryOptions", "built-in", retry],
  ["RunOptions", "base-run", (options) => inMemory().run("march", options, () => {})],
  ["HarnessOptions", "drift", (options) => inMemory().run((run) => run.harness(options))],
  [
    "ToolOptions",
    "tool",
    (options) => {
      const supervisor = inMemory();
      supervisor.declare("pay", { effect: "irreversible", scope: "store", ...options });
      return supervisor.ready();
    },
  ],
];

for (const [name, file, use] of TABLES) {
  test(`each wrong key of ${name} is named`, async () => {
    const faults = keysOf(name, file).map((key) => faultsOf(key, (value) => use({ [key]: value })));
    assert.deepEqual((await Promise.all(faults)).flat(), []);
  });
}

test("each wrong argument is named", async () => {
  const { supervisor } = bank({ interruptOn: { pay: true } });
  const run = await supervisor.open("march");
  const path = join(newFolder(), "audit.jsonl");
  const keyFile = `${path}.key`;
  const call = { tool: "pay", arguments: { invoice: "inv-7", amount: 1 } };
  await run.requestApprovals([call]);
  const attempts: [string, (value: never) => unknown][] = [
    ["limit", (it) => callLimit(it)],
    ["tool", (tool) => callLimit(1, { tool })],
    ["model", (model) => callLimit(1, { model })],
    ["template", mustacheSchema],
    ["transcript", (it) => pruneContext(it, 100)],
    ["maxTokens", (it) => pruneContext([], it)],
    ["path", verifyAudit],
    ["publicKey", (publicKey) => verifyAudit(path, { publicKey })],
    ["durationMs", (durationMs) => new Detector().record("search", {}, "", { durationMs })],
    ["transcript", (it) => new Detector().inspect(it)],
    ["code", (it) => new Detector().guard("search", it)],
    ["patienceSecs", (patienceSecs) => new Detector({ tools: { search: { patienceSecs } } })],
    ["name", (it) => inMemory().declare(it)],
    ["schema", (schema) => inMemory().declare("pay", { schema })],
    ["id", async (it) => (await supervisor.open(it)).close()],
    ["limit", (limit) => supervisor.runs({ limit })],
    ["after", (after) => supervisor.runs({ after })],
    ["unsettled", (unsettled) => supervisor.runs({ unsettled })],
    ["run", (it) => supervisor.history(it)],
    ["run", (it) => supervisor.effects(it)],
    ["run", (it) => supervisor.reviews(it)],
    ["id", (it) => supervisor.review(it)],
    ["review", (it) => supervisor.approve(it)],
    ["by", (by) => supervisor.approve("march:1", { by })],
    ["why", (why) => supervisor.approve("march:1", { why })],
    ["args", (it) => supervisor.edit("march:1", it)],
    ["tool", (tool) => supervisor.edit("march:1", {}, { tool })],
    ["message", (it) => supervisor.reject("march:1", it)],
    ["message", (it) => supervisor.respond("march:1", it)],
    ["reviews", (it) => supervisor.decide(it, [{ type: "approve" }])],
    ["decisions", (it) => supervisor.decide(["march:1"], it)],
    ["resolution", (resolution) => supervisor.resolve("march:1", { resolution })],
    ["effect", (effect) => supervisor.resolve("march:1", { resolution: "same", effect })],
    ["run", (it) => supervisor.exportAudit(it, path, { keyFile })],
    ["path", (it) => supervisor.exportAudit("march", it, { keyFile })],
    ["keyFile", (keyFile) => supervisor.exportAudit("march", path, { keyFile })],
    ["channel", (channel) => supervisor.approve("march:1", { channel })],
    ["review", (it) => supervisor.dismiss(it)],
    ["label", (label) => supervisor.resume({ label })],
    ["text", (it) => supervisor.tell("april", it)],
    ["order", (it) => supervisor.withdraw(it)],
    ["by", (by) => supervisor.erase("march", { by })],
    ["run", (it) => supervisor.keysOf(it)],
    ["key", (it) => supervisor.releaseKey(it)],
    ["labels", (labels) => supervisor.tryCall("pay", call.arguments, { labels })],
    ["tool", (it) => supervisor.tryCall(it)],
    ["tool", (it) => run.call(it)],
    ["signal", (signal) => run.call("pay", call.arguments, { signal })],
    ["call", (it) => run.dispatch(it)],
    ["send", (it) => run.callModel({}, it)],
    ["calls", (it) => run.requestApprovals(it)],
    ["calls", (it) => run.startTurn("", it)],
    ["callIds", (it) => run.remember(it)],
  ];
  const faults = [];
  for (const [name, attempt] of attempts) faults.push(...(await faultsOf(name, attempt)));
  assert.deepEqual(faults, []);
  await run.close();
});

test("a misspelt key is named as it was written, and so is the suggestion", () => {
  const settings = { idleTurnz: 3 } as object;
  assert.throws(() => new Detector(settings), /`idleTurnz` is unknown.*Did you mean `idleTurns`/);
});
