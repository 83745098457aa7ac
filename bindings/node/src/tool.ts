/** A tool: what it declares, and how its arguments cross the journal. */

import { isDeepStrictEqual } from "node:util";
import { type CallContext, invalidCall } from "./call.js";
import { InvalidSetting } from "./errors.js";
import type { Job } from "./execution.js";
import type { EffectKind, Normalize } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { decode, encode, encoded, isRecord } from "./json.js";
import { meaningOf } from "./meaning.js";
import { type JsonSchema, jsonSchemaOf, parse, type StandardSchema } from "./schema.js";
import { checkKeys, expect, seconds } from "./settings.js";
import { exact } from "./wire.js";

export type ToolFunction<Arguments, Result, Run> = (
  args: Arguments,
  context: CallContext<Run>,
) => Result | PromiseLike<Result>;

type Names<Arguments> = (keyof Arguments & string) | readonly (keyof Arguments & string)[];

/** What a tool may declare. */
export interface ToolOptions<Arguments, Result, Run> {
  /** What it does to the world. With none, it is journalled as a write whose repeats run. */
  effect?: EffectKind;
  /** The arguments that name the operation, such as an invoice's number. */
  key?: Names<Arguments>;
  /** The arguments that may differ between two calls for the same operation. */
  volatile?: Names<Arguments>;
  /** Among which runs an operation happens once: `run`, `store`, or the name of a label. */
  scope?: string;
  /** The operation's name, for tools that are ways to do one thing. */
  operation?: string;
  /** The differences that do not count in the key. */
  normalize?: Normalize | readonly Normalize[];
  /** How long a key holds across runs once its call is made. With none, it always does. */
  keepKeyMs?: number;
  /** The arguments that are never stored. They still count in a call's identity and approval. */
  redact?: string | readonly string[];
  /** The parts of the result that are never stored. */
  redactResult?: string | readonly string[];
  /** Lets an irreversible call be made twice in one attempt. */
  repeatable?: boolean;
  /** When it, or one of its hooks, is given up on. Its outcome is then unknown. */
  timeoutMs?: number;
  /** Whether an error means that it changed nothing, as `NotApplied` does. */
  notApplied?: (error: unknown) => boolean;
  /** Undoes it. The effect may not have happened, or be undone already. */
  compensate?: ToolFunction<Arguments, unknown, Run>;
  /** Returns its result if it happened, and `null` if it did not. */
  reconcile?: ToolFunction<Arguments, Result | null, Run>;
  /** What its effect can be inferred from. `effect` wins. */
  inferFrom?: Evidence;
  /** What it is for. */
  description?: string;
  /** The JSON Schema of its arguments, if its `schema` gives none. */
  jsonSchema?: JsonSchema;
  /** The JSON Schema of what it returns. The console checks a person's result against it. */
  resultSchema?: JsonSchema;
}

export type Evidence =
  | { httpMethod: string }
  | { openapi: { method: string; operation: object } }
  | { mcpAnnotations: object };

const OPTIONS = [
  "effect",
  "key",
  "volatile",
  "scope",
  "operation",
  "normalize",
  "keepKeyMs",
  "redact",
  "redactResult",
  "repeatable",
  "timeoutMs",
  "notApplied",
  "compensate",
  "reconcile",
  "inferFrom",
  "description",
  "jsonSchema",
  "resultSchema",
  "schema",
];

/** @internal */
export type AnyOptions = ToolOptions<Record<string, unknown>, unknown, unknown> & {
  schema?: StandardSchema;
};

/** @internal */
export type AnyFunction = ToolFunction<Record<string, unknown>, unknown, unknown>;

/** A call's arguments as they are stored, and as the function takes them. @internal */
export interface Prepared {
  stored: Record<string, unknown>;
  live: Record<string, unknown>;
}

/** What a framework knows of one of its tools. */
export interface Offer {
  description?: string | undefined;
  jsonSchema: JsonSchema;
  /** What the framework converts the arguments with, if it has yet to. */
  converter?: StandardSchema | undefined;
  /** Whether a server runs it, whose refusal of bad arguments looks like any other failure. */
  isRemote?: boolean;
}

/** With no function it is a declaration, for a tool that a framework runs. @internal */
export class Tool {
  readonly jsonSchema: JsonSchema | undefined;
  readonly declaration: wire.GivenDeclaration;
  readonly #defaulted: string[];

  constructor(
    readonly name: string,
    readonly options: AnyOptions,
    readonly code?: AnyFunction,
    readonly offer?: Offer,
  ) {
    checkKeys(`tool \`${name}\``, options, OPTIONS);
    const { notApplied, compensate, reconcile, inferFrom, jsonSchema, resultSchema } = options;
    expect("a string", { name });
    expect("a function", { notApplied, compensate, reconcile });
    expect("an object", { inferFrom, jsonSchema, resultSchema });
    if ((options.effect === "compensatable") !== (options.compensate !== undefined)) {
      const why = '`compensate` and `effect: "compensatable"` need each other';
      throw new InvalidSetting(`tool \`${name}\`: ${why}`);
    }
    if (options.schema != null && !options.schema["~standard"]) {
      const why = "`schema` takes a Standard Schema; give a JSON Schema as `jsonSchema`";
      throw new InvalidSetting(`tool \`${name}\`: ${why}`);
    }
    this.jsonSchema = options.jsonSchema ?? jsonSchemaOf(options.schema) ?? offer?.jsonSchema;
    const properties = Object.entries(this.jsonSchema?.properties ?? {});
    this.#defaulted = properties.flatMap(([name, it]) => (it?.default === undefined ? [] : name));
    this.declaration = {
      effect: options.effect,
      key: listOf(options.key),
      volatile: listOf(options.volatile),
      scope: options.scope,
      operation: options.operation,
      normalize: listOf(options.normalize),
      keep_key_secs: seconds("keepKeyMs", options.keepKeyMs),
      redact: listOf(options.redact),
      redact_result: listOf(options.redactResult),
      repeatable: options.repeatable ?? false,
      timeout: seconds("timeoutMs", options.timeoutMs),
      inferred: inferFrom && wireEvidence(inferFrom),
      description: options.description ?? offer?.description,
      schema: exact("jsonSchema", this.jsonSchema),
      result_schema: exact("resultSchema", resultSchema),
      reconciles: reconcile !== undefined,
    };
  }

  /**
   * Leaving a default out, and passing it, are one call. Gives nothing if the arguments do not fit:
   * they are refused by the job, so that a model which keeps sending them is seen to loop.
   */
  async prepare(given: Record<string, unknown>): Promise<Prepared | undefined> {
    const live = await this.#parse(given).catch(() => undefined);
    if (!live) return undefined;
    if (this.#defaulted.length === 0 || !isRecord(given)) return { stored: given, live };
    const omitted = this.#defaulted.filter((name) => given[name] === undefined);
    return {
      stored: { ...given, ...Object.fromEntries(omitted.map((it) => [it, live[it]])) },
      live,
    };
  }

  /** The JSON of what it would receive for `given`, unless that is the same. */
  async received(given: Record<string, unknown>): Promise<string | undefined> {
    const schema = this.offer?.converter ?? this.options.schema;
    if (!schema || !isRecord(given)) return undefined;
    return meaningOf(await parse(this.name, schema, given).catch(() => undefined), given);
  }

  /** Throws if this function would run under a declaration that was made for another. */
  checkIsStill(declared: Tool): void {
    if (declared.code === this.code && declared.options === this.options) return;
    const { effect } = this.options;
    const holds =
      !declared.code || String(declared.code) === String(this.code)
        ? !effect || isDeepStrictEqual(protectionOf(this.options), protectionOf(declared.options))
        : effect === "read_only" && declared.options.effect === effect;
    const staysHidden = (["redact", "redact_result"] as const).every((option) =>
      this.declaration[option].every((name) => declared.declaration[option].includes(name)),
    );
    if (holds && staysHidden) return;
    throw new InvalidSetting(
      `\`${this.name}\` was not run: its name was declared again, for another function or with other options. Give each function a name of its own`,
    );
  }

  /** The caller's own objects are used if the permit agrees with them. */
  async job(context: CallContext, prepared?: Prepared): Promise<Job> {
    const { code } = this;
    if (!code) throw invalidCall(this.name, "it was declared with no function");
    const isSame = prepared && isFormOf(prepared.stored, context.arguments);
    const live = isSame ? prepared.live : await this.#parse(context.arguments);
    return { perform: () => code(live, context) };
  }

  compensation(context: CallContext): Job {
    return { perform: () => this.#hook("compensate", context), read: () => ["done", null] };
  }

  reconciliation(context: CallContext): Job {
    return {
      perform: () => this.#hook("reconcile", context),
      read(result) {
        // A hook that forgot to return must not have the effect made again.
        if (result === undefined)
          return ["failed", "`reconcile` returned neither a result nor null"];
        return result === null ? ["not_applied", "it did not happen"] : ["done", result];
      },
    };
  }

  async #hook(name: "compensate" | "reconcile", context: CallContext): Promise<unknown> {
    const hook = this.options[name];
    if (!hook) throw new InvalidSetting(`tool \`${this.name}\` has no \`${name}\` hook`);
    return hook(await this.#parse(context.arguments), context);
  }

  async #parse(values: Record<string, unknown>): Promise<Record<string, unknown>> {
    const { schema } = this.options;
    return schema ? ((await parse(this.name, schema, values)) as typeof values) : values;
  }
}

/** Whether `stored` is what the journal makes of `live`. @internal */
export function isFormOf(live: unknown, stored: unknown): boolean {
  return isDeepStrictEqual(live, stored) || isDeepStrictEqual(decode(encode(live)), stored);
}

/** An option that is a list, which may be written as its one item. */
function listOf<Item extends string>(option: Item | readonly Item[] | undefined): Item[] {
  return [option ?? []].flat() as Item[];
}

function protectionOf(options: AnyOptions): unknown {
  const { effect, scope, operation, keepKeyMs, repeatable = false } = options;
  const lists = [options.key, options.volatile, options.normalize].map((it) => new Set(listOf(it)));
  return [effect, scope, operation, keepKeyMs, repeatable, lists];
}

function wireEvidence(evidence: Evidence): wire.GivenEvidence {
  if ("httpMethod" in evidence) return { http_method: evidence.httpMethod };
  if ("mcpAnnotations" in evidence) return { mcp_annotations: encoded(evidence.mcpAnnotations) };
  checkKeys("`inferFrom`", evidence, ["httpMethod", "openapi", "mcpAnnotations"]);
  return { openapi: { ...evidence.openapi, operation: encoded(evidence.openapi?.operation) } };
}
