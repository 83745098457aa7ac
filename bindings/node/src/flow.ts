/** One call from `begin` to `finish`: Rust judges, and this runs what it permits. */

import { type Call, type CallContext, type Notes, Reply, wireCall } from "./call.js";
import { errorOf, type Fault, messageOf, NotApplied, Refused, ToolTimeout } from "./errors.js";
import { encode, encodeOrDescribe, type Json } from "./json.js";
import { type Tagged, variant } from "./records.js";
import type { Run } from "./run.js";
import { type Running, runningIn, within } from "./scope.js";
import { LONGEST_TIMER_MS, tries } from "./waiting.js";
import type { Handle, Made } from "./wire.js";

/** How a tool ended: `done` with its result, or another outcome with the reason. */
export type Ending = ["done" | "not_applied" | "failed" | "cut_off" | "abandoned", unknown];

/** The code that carries out a permit. */
export interface Job {
  perform(): unknown;
  /** Tells how it ended from what it returned. */
  read?(value: unknown): Ending;
  /** Finds the tool's own error behind a framework's, or `NotApplied` if it never started. */
  explain?(error: unknown): unknown;
}

/** If it throws, nothing has run. */
export type Runner = (running: Running) => Job | Promise<Job>;

interface Task extends Pick<CallContext, "tool" | "arguments" | "result"> {
  next: "run" | "compensate" | "reconcile";
  idempotency_key: string | null;
  timeout_secs: number | null;
  is_guarded: boolean;
}

type Step =
  | Task
  | { next: "reply"; result: Json; source: Tagged<Reply["source"]>; notes: Notes }
  | { next: "wait"; error: Fault | null };

interface Finished {
  notes: Notes;
  may_be_retried: boolean;
}

const failures = new WeakMap<object, Finished>();

/** What is known of the call whose tool threw `error`, which reaches the caller untouched. */
export function failureOf(error: unknown): Finished | undefined {
  return failures.get(error as object);
}

export class Flow {
  readonly #run: Run;
  readonly #signal: AbortSignal | undefined;
  readonly #started = performance.now();

  constructor(run: Run, signal?: AbortSignal) {
    this.#run = run;
    this.#signal = signal;
  }

  async execute(call: Call, runner: Runner, counter?: Handle): Promise<Reply> {
    const [request, peers] = [wireCall(call), [runningIn(this.#run)?.permit, counter]];
    for (;;) {
      this.#signal?.throwIfAborted();
      const step = await this.#run.handle.send<Step>("begin", request, { peers }).catch((error) => {
        if (error instanceof Refused) this.#run.raised(error.alarm ?? null);
        throw error;
      });
      const reply = await this.#carryOut(step, runner);
      if (reply) return reply;
    }
  }

  /** Runs the hooks that `operation` asks for, until it asks for no more. */
  async drain(operation: string, parameters: object = {}): Promise<void> {
    for (;;) {
      this.#signal?.throwIfAborted();
      const [step, handle] = await this.#run.handle.send<Step | null>(operation, parameters);
      if (!step) return;
      await this.#carryOut([step, handle]);
    }
  }

  /** Gives nothing if it is time to begin again. */
  async #carryOut([step, made]: Made<Step>, runner?: Runner): Promise<Reply | undefined> {
    if (step.next === "reply") return this.#reply(step.result, variant(step.source)[0], step.notes);
    const [handle, { tools }] = [made as Handle, this.#run.supervisor];
    if (step.next === "wait") {
      await this.#wait(handle, step.error);
    } else if (step.next === "run") {
      return this.#perform(step, handle, runner as Runner);
    } else if (step.next === "compensate") {
      await this.#perform(step, handle, ({ context }) =>
        tools.get(step.tool).compensation(context),
      );
    } else {
      const hook: Runner = ({ context }) => tools.get(step.tool).reconciliation(context);
      // The hook's failure is recorded, and a person is asked instead.
      const { error, finished } = await this.#attempt(step, handle, hook);
      this.#run.raised(finished.notes.alarm);
      if (error) this.#signal?.throwIfAborted();
    }
    return undefined;
  }

  async #wait(wait: Handle, needsReview: Fault | null): Promise<void> {
    const left = needsReview ? this.#run.waitMs - (performance.now() - this.#started) : Infinity;
    for await (const _ of left > 0 ? tries(left, this.#signal) : []) {
      if (await wait.ask<boolean>("is_over")) return;
      if (needsReview && this.#run.isClosing) break;
    }
    throw errorOf(needsReview as Fault);
  }

  async #perform(task: Task, permit: Handle, runner: Runner): Promise<Reply> {
    const { value, error, finished } = await this.#attempt(task, permit, runner);
    const reply = this.#reply(value, "tool", finished.notes);
    if (!error) return reply;
    if (Object(error.thrown) === error.thrown) failures.set(error.thrown as object, finished);
    throw error.thrown;
  }

  async #attempt(task: Task, permit: Handle, runner: Runner) {
    const execution = new Execution(this.#run, task, permit);
    const { outcome, late, ...settled } = await execution.settle(runner, this.#signal);
    const finish = (ending: string) => permit.ask<Finished>("finish", `{"outcome":${ending}}`);
    try {
      return { ...settled, finished: await finish(outcome) };
    } finally {
      // It is only evidence, and nobody is left to tell if it cannot be stored.
      late?.then(({ outcome }) => finish(outcome)).catch(() => {});
    }
  }

  #reply(result: unknown, source: Reply["source"], notes: Notes): Reply {
    this.#run.raised(notes.alarm);
    return new Reply(result, source, notes);
  }
}

interface Settled {
  /** In the journal's terms, as JSON. */
  outcome: string;
  value?: unknown;
  error?: { thrown: unknown };
  /** How a job that was given up on ends. */
  late?: Promise<Settled>;
}

/** Runs the job of one permit. */
class Execution {
  readonly #task: Task;
  readonly #running: Running;
  readonly #controller = new AbortController();
  #job: Job | undefined;

  constructor(run: Run, task: Task, permit: Handle) {
    const controller = this.#controller;
    const context: CallContext = {
      run,
      tool: task.tool,
      arguments: task.arguments,
      idempotencyKey: task.idempotency_key,
      result: task.result,
      // Node makes it on first use, and most tools never ask.
      get signal() {
        return controller.signal;
      },
    };
    this.#task = task;
    this.#running = { context, permit };
  }

  async settle(runner: Runner, signal: AbortSignal | undefined): Promise<Settled> {
    let job: Job;
    try {
      job = await runner(this.#running);
      signal?.throwIfAborted();
    } catch (thrown) {
      return this.#threw(thrown);
    }
    this.#job = job;
    const scope = { run: this.#running.context.run, running: this.#running };
    const start = () =>
      within(scope, async () => job.perform()).then(
        (value) => this.#returned(value),
        (thrown) => this.#threw(thrown),
      );
    return signal || this.#task.timeout_secs !== null ? this.#race(start, signal) : start();
  }

  #race(start: () => Promise<Settled>, signal: AbortSignal | undefined): Promise<Settled> {
    const { tool, timeout_secs: secs } = this.#task;
    const done = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    return new Promise<Settled>((resolve, reject) => {
      const late = Promise.resolve().then(start);
      const abandon = (thrown: unknown) => {
        resolve({ outcome: encode({ abandoned: describe(thrown) }), error: { thrown }, late });
        this.#controller.abort(thrown);
      };
      signal?.addEventListener("abort", () => abandon(signal.reason), { signal: done.signal });
      if (secs !== null) {
        const why = `\`${tool}\` timed out after ${secs} s, and may be running still`;
        const ms = Math.min(secs * 1000, LONGEST_TIMER_MS);
        timer = setTimeout(() => abandon(new ToolTimeout(why)), ms);
      }
      late.then(resolve, reject);
    }).finally(() => {
      clearTimeout(timer);
      done.abort();
    });
  }

  #returned(value: unknown): Settled {
    const { thrown } = this.#running;
    if (thrown) return { value, outcome: this.#threw(thrown.error).outcome };
    try {
      const [outcome, content] = this.#job?.read?.(value) ?? ["done", value];
      const json = this.#task.is_guarded ? encode(content) : encodeOrDescribe(content);
      return { value, outcome: `{"${outcome}":${json}}` };
    } catch (error) {
      const why = `its result cannot be stored: ${messageOf(error)}`;
      return { value, outcome: encode({ cut_off: why }) };
    }
  }

  #threw(thrown: unknown): Settled {
    // That a hook changed nothing says nothing of the effect.
    const isClean = this.#task.next === "run" && this.#changedNothing(thrown);
    const outcome = encode({ [isClean ? "not_applied" : "failed"]: describe(thrown) });
    return { outcome, error: { thrown } };
  }

  #changedNothing(thrown: unknown): boolean {
    if (!this.#job) return true;
    const error = this.#running.thrown?.error ?? this.#job.explain?.(thrown) ?? thrown;
    const tool = this.#running.context.run.supervisor.tools.get(this.#task.tool);
    try {
      return error instanceof NotApplied || tool.options.notApplied?.(error) === true;
    } catch {
      // A predicate that fails has vouched for nothing.
      return false;
    }
  }
}

export function describe(thrown: unknown): string {
  return thrown instanceof Error ? `${thrown.name}: ${thrown.message}` : encodeOrDescribe(thrown);
}
