/** What a supervisor can be told: loops, approvals, emulation and embedders. */

import type { Call } from "./call.js";
import { InvalidSetting } from "./errors.js";
import { isRecord, type Json } from "./json.js";
import type { Level } from "./records.js";
import type { Callables } from "./wire.js";

/** The `[loops]` table of `leeway.toml`. */
export interface LoopSettings extends LoopThresholds {
  observeOnly?: boolean;
  firstLevel?: Level;
  highestLevel?: Level;
  grace?: number;
  idleTurns?: number;
  similarity?: number;
  embeddingSimilarity?: number;
  streak?: number;
  chanting?: boolean;
  /** Switches signs off by the kind of their alarms, as `{ same_failure: false }` does. */
  signs?: Partial<Record<Sign, boolean>>;
  doomLoop?: { calls?: number; block?: boolean };
  tools?: Record<string, LoopThresholds & { exempt?: boolean }>;
}

export interface LoopThresholds {
  laps?: number;
  attempts?: number;
  patience?: number;
  /** Whole seconds of waiting with no change before an alarm. */
  patienceSecs?: number;
}

type Sign =
  | "identical_call"
  | "cycle"
  | "edit_revert"
  | "repeated_write"
  | "endless_wait"
  | "reworded_call"
  | "counter"
  | "same_failure"
  | "repeated_thought"
  | "reverification"
  | "no_progress"
  | "chanting"
  | "echo"
  | "empty_replies"
  | "delegation";

/** Gives a text's vector. */
export type Embedder = (text: string) => Iterable<number> | PromiseLike<Iterable<number>>;

/** The `[embeddings]` table of `leeway.toml`, for an endpoint. */
export interface Embeddings {
  url: string;
  model: string;
  api?: "openai" | "ollama";
  keyEnv?: string;
  /** Rounded up to whole seconds. */
  timeoutMs?: number;
}

/** A call, as it is stored. */
export interface StoredCall extends Call {
  arguments: Record<string, Json>;
}

/** When a call needs approval, and on what terms. */
export interface Interrupt {
  allowedDecisions?: readonly ("approve" | "edit" | "reject" | "respond")[];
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

export interface EmulationModel {
  api: "openai" | "anthropic";
  name: string;
  url?: string;
  keyEnv?: string;
  timeoutMs?: number;
}

/** A call whose result is to be made up. */
export interface EmulationRequest extends StoredCall {
  description: string | null;
  /** The run's latest 32 emulated calls with their results, oldest first. */
  earlier: (StoredCall & { result: Json })[];
  /** All of this in words, for a model. */
  prompt: string;
}

type WireCall<Last> = [string, Record<string, Json>, Last];
type WireEmulationRequest = Omit<EmulationRequest, "earlier"> & { earlier: WireCall<Json>[] };

/** A misspelt option would silently switch a protection off. */
export function checkKeys(owner: string, options: object, known: readonly string[]): void {
  if (!isRecord(options)) throw new InvalidSetting(`${owner}: its options must be an object`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new InvalidSetting(`${owner}: \`${unknown}\` is not one of ${known.join(", ")}`);
}

/** @internal */
export function seconds(ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : ms / 1000;
}

/** A table's own keys as `leeway.toml` spells them, which Rust then checks. @internal */
export function wireTable(table: object): Record<string, unknown> {
  const entries = Object.entries(table).map(([key, value]) => {
    const name = key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
    return key.endsWith("Ms") ? [name.replace(/ms$/, "secs"), seconds(value)] : [name, value];
  });
  return Object.fromEntries(entries);
}

/** @internal */
export function wireInterrupts(
  rules: Record<string, boolean | Interrupt>,
  callables: Callables,
): object {
  const entries = Object.entries(rules).map(([selector, rule]) => {
    if (!isRecord(rule)) return [selector, { table: rule }];
    const table = wireTable(rule);
    const wire: Record<string, unknown> = { table };
    for (const key of ["when", "description"]) {
      const [callable, name] = [table[key], `${key} ${selector}`];
      if (typeof callable !== "function") continue;
      callables.set(name, ([tool, values, id]: WireCall<string | null>) =>
        callable({ tool, arguments: values, id: id ?? undefined }),
      );
      [wire[key], table[key]] = [name, undefined];
    }
    return [selector, wire];
  });
  return Object.fromEntries(entries);
}

/** @internal */
export function wireEmulation({ model, ...rest }: Emulation, callables: Callables): object {
  const table = { tools: "*", ...wireTable(rest) };
  if (typeof model !== "function") return { ...table, model: model && wireTable(model) };
  callables.set("emulate", (request: WireEmulationRequest) => {
    const earlier = request.earlier.map(([tool, values, result]) => ({
      tool,
      arguments: values,
      result,
    }));
    return model({ ...request, earlier });
  });
  return table;
}

/** @internal */
export function callablesWith(embedder: Embedder | undefined): Callables {
  const callables: Callables = new Map();
  if (embedder) callables.set("embed", async (text: string) => Array.from(await embedder(text)));
  return callables;
}

/** @internal */
export function wireEmbeddings({ timeoutMs, ...rest }: Embeddings): object {
  return { ...wireTable(rest), timeout_secs: timeoutMs && Math.ceil(timeoutMs / 1000) };
}
