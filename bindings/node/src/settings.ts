/** What a supervisor can be told: loops, rules, approvals, emulation, embedders and judges. */

import type { Call } from "./call.js";
import { InvalidSetting } from "./errors.js";
import {
  type Embeddings,
  type EmulationModel,
  type JudgeSettings,
  type Limit,
  type LoopSettings,
  SPELLINGS,
} from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { isRecord, isTable, type Json } from "./json.js";
import { exact } from "./wire.js";

/** Gives a text's vector. */
export type Embedder = (text: string) => Iterable<number> | PromiseLike<Iterable<number>>;

/** A call, as it is stored. */
export interface StoredCall extends Call {
  arguments: Record<string, Json>;
}

/** When a call needs approval, and on what terms. */
export interface Interrupt {
  allowedDecisions?: readonly wire.DecisionType[];
  /** What the person is told: text, a Mustache template over the arguments, or a function. */
  description?: string | ((call: StoredCall) => string | PromiseLike<string>);
  /** A condition such as `amount > 500`, several of which one must hold, or a function. */
  when?: string | readonly string[] | ((call: StoredCall) => boolean | PromiseLike<boolean>);
  /** How long a request, and an approval of it, last. */
  expiresMs?: number;
}

/** Which tools are emulated. A result comes from the first source below that has one. */
export interface Emulation {
  /** Names, patterns, `effect:KIND`, or `effect:write` for a dry run. The default is all. */
  tools?: string | readonly string[];
  fixtures?: Record<string, unknown>;
  templates?: Record<string, string>;
  recordedRun?: string;
  /** The `[emulate.model]` table of `leeway.toml`, or a function. */
  model?: EmulationModel | ((request: EmulationRequest) => unknown);
}

/** A call whose result is to be made up. */
export interface EmulationRequest extends StoredCall {
  description: string | null;
  /** The run's latest 32 emulated calls with their results, oldest first. */
  earlier: (StoredCall & { result: Json })[];
  /** All of this in words, for a model. */
  prompt: string;
}

/** Puts the judge's messages to a model, and gives the text of its reply. */
export type Judging = (messages: wire.JudgeMessage[]) => string | PromiseLike<string>;

/** The `[judge]` table of `leeway.toml`, whose model may be a function. */
export interface Judge extends Omit<JudgeSettings, "model"> {
  model: string | Judging;
}

/** A misspelt option would silently switch a protection off. */
export function checkKeys(owner: string, options: object, known: readonly string[]): void {
  if (!isRecord(options)) throw new InvalidSetting(`${owner}: its options must be an object`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new InvalidSetting(`${owner}: \`${unknown}\` is not one of ${known.join(", ")}`);
}

const KINDS = {
  "a function": (it: unknown) => typeof it === "function",
  "a list": (it: unknown) => Symbol.iterator in Object(it) && !(it instanceof Map),
  "a number": (it: unknown) => typeof it === "number",
  "a string": (it: unknown) => typeof it === "string",
  "an object": isTable,
  "an AbortSignal": (it: unknown) => it instanceof AbortSignal,
};

/** For arguments that Rust never sees as they were given. They may be left out. @internal */
export function expect(kind: keyof typeof KINDS, given: object): void {
  for (const [name, value] of Object.entries(given)) {
    if (value != null && !KINDS[kind](value))
      throw new InvalidSetting(`\`${name}\` must be ${kind}`);
  }
}

/** @internal */
export function seconds(name: string, ms: number | undefined): number | undefined {
  if (ms === undefined) return undefined;
  if (Number.isFinite(ms) && ms > 0) return ms / 1000;
  throw new InvalidSetting(`\`${name}\` must be a number of milliseconds above zero`);
}

/** A table's own keys as `leeway.toml` names them. Rust checks it, even if it is no table. @internal */
export function wireTable<Table>(table: unknown): Table {
  if (!isTable(table)) return table as Table;
  const entries = Object.entries(table).map(([key, value]) => {
    const name = key.replace(/Ms$/, "Secs").replace(/[A-Z]/g, (it) => `_${it.toLowerCase()}`);
    // So that a misspelt key is named as it was written.
    if (!SPELLINGS.has(name)) SPELLINGS.set(name, key);
    return [name, key.endsWith("Ms") ? seconds(key, value as number) : value];
  });
  return Object.fromEntries(entries);
}

/** @internal */
export function wireLoops(settings: LoopSettings): wire.GivenLoopSettings {
  if (!isTable(settings?.tools)) return wireTable(settings);
  const tools = Object.entries(settings.tools).map(([name, own]) => [name, wireTable(own)]);
  return wireTable({ ...settings, tools: Object.fromEntries(tools) });
}

/** @internal */
export function wireLimit(limit: Limit): wire.GivenLimit {
  // As a JSON number, it would be read as a float.
  return wireTable(typeof limit?.max === "bigint" ? { ...limit, max: String(limit.max) } : limit);
}

/** @internal */
export function interruptSettings(
  rules: Record<string, boolean | Interrupt>,
): wire.GivenSupervisorSettings {
  const tables: Record<string, wire.GivenInterrupt> = {};
  const functions = { when: {}, description: {} };
  for (const [selector, rule] of Object.entries(rules)) {
    const table = wireTable<Record<string, undefined>>(rule);
    for (const key of ["when", "description"] as const) {
      if (typeof table?.[key] !== "function") continue;
      Object.assign(functions[key], { [selector]: table[key] });
      table[key] = undefined;
    }
    tables[selector] = table;
  }
  return { interrupt_on: tables, ...functions };
}

/** @internal */
export function emulationSettings({
  model,
  fixtures,
  ...rest
}: Emulation): wire.GivenSupervisorSettings {
  const emulate = wireTable<wire.GivenEmulation>({
    tools: "*",
    ...rest,
    fixtures: exact("fixtures", fixtures ?? {}),
  });
  if (typeof model === "function") return { emulate, emulator: model };
  return { emulate: { ...emulate, model: wireTable(model) } };
}

/** @internal */
export function judgeSettings(judge: Judge | Judging): wire.GivenSupervisorSettings {
  const table = typeof judge === "function" ? { model: judge } : judge;
  if (typeof table.model !== "function") return { judge: wireTable(table) };
  return { judge: wireTable({ ...table, model: undefined }), judging: table.model };
}

/** @internal */
export function wireEmbedder(embedder: Embedder | undefined) {
  expect("a function", { embedder });
  return embedder && (async (text: string) => Array.from(await embedder(text)));
}

/** @internal */
export function wireEmbeddings(embeddings: Embeddings | undefined): wire.GivenEmbeddingSettings {
  const table = wireTable<wire.GivenEmbeddingSettings>(embeddings);
  if (table?.timeout_secs) table.timeout_secs = Math.ceil(table.timeout_secs);
  return table;
}
