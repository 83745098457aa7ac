/** One call from `begin` to `finish`: Rust judges, and this runs what it permits. */

import { type Notes, Reply } from "./call.js";
import { errorOf, type Fault, Refused } from "./errors.js";
import { Execution, type Runner, type Task } from "./execution.js";
import type { Json } from "./json.js";
import { type Alarm, type Tagged, variant } from "./records.js";
import type { Registry } from "./registry.js";
import { runningIn } from "./scope.js";
import { tries } from "./waiting.js";
import type { Handle, Made } from "./wire.js";

/** What a call needs of its run. */
export interface CallingRun {
  readonly supervisor: { readonly tools: Registry };
  readonly handle: Handle;
  readonly waitMs: number;
  readonly isClosing: boolean;
  raised(alarm: Alarm | null): unknown;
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
  readonly #run: CallingRun;
  readonly #signal: AbortSignal | undefined;
  readonly #started = performance.now();

  constructor(run: CallingRun, signal?: AbortSignal) {
    this.#run = run;
    this.#signal = signal;
  }

  async execute(request: string, runner: Runner, others: Handle[]): Promise<Reply> {
    const peers = [runningIn(this.#run)?.permit, ...others];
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
    const notApplied = this.#run.supervisor.tools.find(task.tool)?.options.notApplied;
    const execution = new Execution(this.#run, task, permit, notApplied);
    const { outcome, late, ...settled } = await execution.settle(runner, this.#signal);
    const finish = (ending: string) => permit.ask<Finished>("finish", ending);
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
