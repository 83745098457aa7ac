/** The supervisor: a store, tools and policy, shared by any number of runs. */

import { randomUUID } from "node:crypto";
import * as runs from "./base-run.js";
import type * as call from "./call.js";
import { Control } from "./control.js";
import { InvalidSetting, messageOf, RunClosed, warn } from "./errors.js";
import type {
  Alarm,
  ApprovalSettings,
  Calibration,
  Embeddings,
  Limit,
  LoopSettings,
  PrivacySettings,
  Reloaded,
  Rule,
  Trial,
} from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import type { Stored } from "./json.js";
import type * as middleware from "./middleware.js";
import { camelCased } from "./records.js";
import { Registry } from "./registry.js";
import type { StandardSchema } from "./schema.js";
import { innermost, type Running, runningIn } from "./scope.js";
import {
  checkKeys,
  type Embedder,
  type Emulation,
  emulationSettings,
  expect,
  type Interrupt,
  interruptSettings,
  type Judge,
  type Judging,
  judgeSettings,
  seconds,
  wireEmbedder,
  wireEmbeddings,
  wireLimit,
  wireLoops,
  wireTable,
} from "./settings.js";
import type * as tools from "./tool.js";
import type { AnyFunction, AnyOptions, Tool } from "./tool.js";
import { root } from "./wire.js";

// These all lead back to a supervisor. The modules that it imports take that part as a parameter.
export type Run = runs.Run<Supervisor>;
export type CallContext = call.CallContext<Run>;
export type Middleware = middleware.Middleware<Run>;
export type ToolRequest = middleware.ToolRequest<Run>;
export type ModelRequest = middleware.ModelRequest<Run>;
export type ToolFunction<Arguments, Result> = tools.ToolFunction<Arguments, Result, Run>;
export type ToolOptions<Arguments = Record<string, unknown>, Result = unknown> = tools.ToolOptions<
  Arguments,
  Result,
  Run
>;

/** What is given here beats the `LEEWAY_*` variables, which beat `leeway.toml`. */
export interface SupervisorOptions {
  /** A URL, such as `sqlite:///relative.db`, `postgres://…`, `s3://…` or `memory:`. */
  store?: string | undefined;
  /** The configuration file, in place of `./leeway.toml`. */
  config?: string | undefined;
  /** Which calls need approval, by name, pattern or `effect:KIND`. */
  interruptOn?: Record<string, boolean | Interrupt>;
  /** Which calls are denied or need approval, beside the `[[rules]]` of `leeway.toml`. */
  rules?: readonly Rule[];
  /** Caps over all runs, beside its `[[limits]]`. */
  limits?: readonly Limit[];
  /** Ready-made rules. */
  presets?: readonly "coding"[];
  /** The people of each role, beside those that it names. */
  roles?: Readonly<Record<string, readonly string[]>>;
  /** Whether rules and limits only record what they would do. */
  observeOnly?: boolean | undefined;
  /** Whose word counts as an approval. */
  approvals?: ApprovalSettings;
  /** What is kept of what people say. */
  privacy?: PrivacySettings;
  /** Which tools get made-up results, and do not run. */
  emulate?: Emulation | undefined;
  /** The first is the outermost. */
  middleware?: readonly Middleware[];
  loops?: LoopSettings;
  drift?: Calibration;
  /** What else the model is told when it loops, by tool: a Mustache template. */
  advice?: Record<string, string>;
  /** Compares thoughts by meaning. */
  embedder?: Embedder;
  /** Compares goals and thoughts by meaning. */
  embeddings?: Embeddings;
  /** The model that is asked whether an agent still does what its person wants. */
  judge?: Judge | Judging | undefined;
  /** How long a silent worker keeps a run. */
  leaseMs?: number;
  /** Is told of each alarm and its run, once for each level of one loop. */
  onAlarm?: (alarm: Alarm, run: Run) => unknown;
}

const OPTIONS: (keyof SupervisorOptions)[] = [
  "store",
  "config",
  "interruptOn",
  "rules",
  "limits",
  "presets",
  "roles",
  "observeOnly",
  "approvals",
  "privacy",
  "emulate",
  "middleware",
  "loops",
  "drift",
  "advice",
  "embedder",
  "embeddings",
  "judge",
  "leaseMs",
  "onAlarm",
];

/** A supervised function. A result that is replayed comes back as it was stored. */
export type Supervised<Arguments, Result> = (
  args: Arguments,
  options?: call.CallOptions,
) => Promise<Result | Stored<Result>>;

type Labelled = Pick<runs.RunOptions, "labels">;

type Work<T> = (run: Run) => T | PromiseLike<T>;

/** Opens runs, and answers their reviews. It opens its store when it is first used. */
export class Supervisor extends Control {
  /** @internal */
  readonly tools: Registry;
  /** @internal */
  readonly middleware: readonly Middleware[];
  readonly #onAlarm: SupervisorOptions["onAlarm"];

  constructor(options: SupervisorOptions = {}) {
    super();
    checkKeys("a supervisor", options, OPTIONS);
    const { interruptOn, rules, limits, presets, emulate, middleware, onAlarm } = options;
    expect("an object", { interruptOn, emulate });
    expect("a function", { onAlarm });
    expect("a list", { rules, limits, presets, middleware });
    this.middleware = [...(middleware ?? [])];
    if (!this.middleware.every((layer) => layer?.wrapToolCall ?? layer?.wrapModelCall)) {
      throw new InvalidSetting("each item of `middleware` needs `wrapToolCall` or `wrapModelCall`");
    }
    const settings: wire.GivenSupervisorSettings = {
      store: options.store,
      config: options.config,
      lease: seconds("leaseMs", options.leaseMs),
      loops: options.loops && wireLoops(options.loops),
      drift: wireTable(options.drift),
      embeddings: wireEmbeddings(options.embeddings),
      embedder: wireEmbedder(options.embedder),
      advice: options.advice ?? {},
      rules: Array.from(rules ?? [], wireTable<wire.GivenRule>),
      limits: Array.from(limits ?? [], wireLimit),
      presets: [...(presets ?? [])],
      roles: (options.roles ?? {}) as Record<string, string[]>,
      observe_only: options.observeOnly,
      approvals: wireTable(options.approvals),
      privacy: wireTable(options.privacy),
      ...interruptSettings(interruptOn ?? {}),
      ...(emulate && emulationSettings(emulate)),
      ...(options.judge && judgeSettings(options.judge)),
    };
    this.tools = new Registry(() => root.ask("supervisor", { settings }));
    this.#onAlarm = onAlarm;
  }

  /** Opens the store and checks the settings against the tools, as the first call otherwise would. */
  async ready(): Promise<void> {
    (await this.tools.connect()).askNow("check_names");
  }

  /**
   * `code`, with each call supervised in the run that it is made in. Its errors reach the caller as
   * they are. A call that does not run throws `Refused`.
   */
  tool<Input, Arguments extends object, Result>(
    name: string,
    options: { schema: StandardSchema<Input, Arguments> } & NoInfer<ToolOptions<Arguments, Result>>,
    code: ToolFunction<NoInfer<Arguments>, Result>,
  ): Supervised<Input, Result>;
  tool<Arguments extends object, Result>(
    name: string,
    options: { schema?: undefined } & NoInfer<ToolOptions<Arguments, Result>>,
    code: ToolFunction<Arguments, Result>,
  ): Supervised<Arguments, Result>;
  tool(name: string, options: object, code: unknown): Supervised<never, unknown> {
    if (typeof code !== "function") {
      throw new InvalidSetting("`tool` takes a name, options and a function");
    }
    const tool = this.tools.add(name, options, code as AnyFunction);
    return async (args: Record<string, unknown> = {}, { id, signal } = {}) => {
      tool.checkIsStill(this.tools.get(name));
      const run = this.currentRun;
      if (!run) {
        const advice = "call it inside `supervisor.run` or `run.enter`";
        throw new RunClosed(`\`${name}\` was called outside a run: ${advice}`);
      }
      const running = runningIn(run);
      if (running?.isForAFramework && running.context.tool === name) {
        return runForFramework(tool, running, args);
      }
      return (await run.callTool(tool, { tool: name, arguments: args, id }, signal)).result;
    };
  }

  /** Says what a tool does that a framework runs. */
  declare<Arguments extends object = Record<string, unknown>>(
    name: string,
    options: ToolOptions<Arguments> & { schema?: StandardSchema<unknown, Arguments> } = {},
  ): void {
    this.tools.add(name, options as AnyOptions);
  }

  /**
   * What the rules and limits would do with this call, in a run with these `labels`. Nothing runs,
   * and the store is not read. So each limit is judged as if none were spent.
   */
  async tryCall(
    tool: string,
    args: call.Call["arguments"] = {},
    run: Labelled = {},
  ): Promise<Trial> {
    checkKeys("`tryCall`", run, ["labels"]);
    const request = { call: await this.#asMade(tool, args), labels: run.labels };
    return this.tools.ask("try_call", request);
  }

  /** The id of the key that this call has across runs, for `releaseKey`. */
  async keyId(
    tool: string,
    args: call.Call["arguments"] = {},
    run: Labelled = {},
  ): Promise<string> {
    checkKeys("`keyId`", run, ["labels"]);
    return this.tools.ask("key_id", { call: await this.#asMade(tool, args), labels: run.labels });
  }

  /**
   * Takes up the rules, limits and roles that its file of settings has now. After an error the old
   * ones stay in force. Calls take up a change by themselves too, once it is a second old.
   */
  async reload(): Promise<Reloaded> {
    return camelCased(await this.tools.ask("reload", {}));
  }

  /** Opens or resumes the run called `id`, calls `work` in it, and closes it. */
  run<T>(work: Work<T>): Promise<T>;
  run<T>(id: string | undefined, work: Work<T>): Promise<T>;
  run<T>(id: string | undefined, options: runs.RunOptions, work: Work<T>): Promise<T>;
  async run<T>(...given: unknown[]): Promise<T> {
    const work = given.pop() as Work<T>;
    if (typeof work !== "function") {
      throw new InvalidSetting("`run` takes a function last; `open` gives a run to close yourself");
    }
    const run = await this.open(...(given as [string?, runs.RunOptions?]));
    try {
      return await run.enter(() => work(run));
    } finally {
      await run.close();
    }
  }

  /** Opens or resumes a run, which the caller must close. With no id, it is a new one. */
  open(id: string = randomUUID(), options: runs.RunOptions = {}): Promise<Run> {
    return runs.Run.open(this, id, options);
  }

  /** The run that a supervised tool would belong to, if it were called here. */
  get currentRun(): Run | undefined {
    return innermost(({ run }) => (run as Run).supervisor === this)?.run as Run | undefined;
  }

  /** @internal */
  async announce(alarm: Alarm, run: Run): Promise<void> {
    try {
      await this.#onAlarm?.(alarm, run);
    } catch (error) {
      warn(`\`onAlarm\` failed: ${messageOf(error)}`);
    }
  }

  /** A call with its tool's defaults, as `Run.call` would make it. */
  async #asMade(tool: string, args: call.Call["arguments"]): Promise<wire.GivenCall> {
    const prepared = await this.tools.find(tool)?.prepare(args);
    return this.tools.wire({ tool, arguments: prepared?.stored ?? args });
  }
}

/** An adapter has begun this call already, and the framework has now come to the function. */
async function runForFramework(tool: Tool, running: Running, args: Record<string, unknown>) {
  running.isForAFramework = false;
  try {
    return await tool.code?.(args, running.context);
  } catch (error) {
    running.thrown = { error };
    throw error;
  }
}
