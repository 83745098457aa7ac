/** One call from `begin` to `finish`: Rust judges, and this runs what it permits. */

import { type Notes, Reply } from "./call.js";
import { errorOf, Refused } from "./errors.js";
import { Execution, type Runner } from "./execution.js";
import type { Alarm } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import type { Registry } from "./registry.js";
import { runningIn } from "./scope.js";
import { tries } from "./waiting.js";

/** What a call needs of its run. */
export interface CallingRun {
  readonly supervisor: { readonly tools: Registry };
  readonly id: string;
  readonly handle: wire.RunHandle;
  readonly waitMs: number;
  readonly isClosing: boolean;
  raised(alarm: Alarm | null): unknown;
  heard(messages: readonly string[]): void;
  visiting(id: string, permit: wire.PermitHandle): object;
}

const failures = new WeakMap<object, wire.Finished>();

/** What is known of the call whose tool threw `error`, which reaches the caller untouched. */
export function failureOf(error: unknown): wire.Finished | undefined {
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

  async execute(
    call: wire.GivenCall,
    runner: Runner,
    ticket: wire.TicketHandle,
    tries?: wire.TriesHandle,
  ): Promise<Reply> {
    const request = { call, parent: runningIn(this.#run)?.permit, ticket, tries };
    for (;;) {
      this.#signal?.throwIfAborted();
      const step = await this.#run.handle.ask("begin", request).catch((error) => {
        if (error instanceof Refused) this.#run.raised(error.alarm ?? null);
        throw error;
      });
      if (step.next === "reply") return this.#reply(step.result, step.source, step.notes);
      if (step.next === "perform" && step.work === "run") return this.#perform(step, runner);
      await this.#prepare(step);
    }
  }

  /** Runs the hooks that `begin` asks for, until it asks for no more. */
  async drain(begin: () => Promise<wire.Step | null>): Promise<void> {
    for (;;) {
      this.#signal?.throwIfAborted();
      const step = await begin();
      if (!step) return;
      await this.#prepare(step);
    }
  }

  /** Does what must be done before beginning again: a wait, or a hook. */
  async #prepare(step: wire.Step): Promise<void> {
    const { tools } = this.#run.supervisor;
    if (step.next === "wait") {
      await this.#wait(step.handle, step.error);
    } else if (step.next === "perform" && step.work === "compensate") {
      await this.#perform(step, ({ context }) => tools.get(step.tool).compensation(context));
    } else if (step.next === "perform") {
      const hook: Runner = ({ context }) => tools.get(step.tool).reconciliation(context);
      // The hook's failure is recorded, and a person is asked instead.
      const { error, finished } = await this.#attempt(step, hook);
      this.#run.raised(finished.notes.alarm);
      if (error) this.#signal?.throwIfAborted();
    }
  }

  async #wait(wait: wire.WaitHandle, forAPerson: wire.Fault | null): Promise<void> {
    const left = forAPerson ? this.#run.waitMs - (performance.now() - this.#started) : Infinity;
    for await (const _ of left > 0 ? tries(left, this.#signal) : []) {
      if (await wait.ask("is_over")) return;
      if (forAPerson && this.#run.isClosing) break;
    }
    throw errorOf(forAPerson as wire.Fault);
  }

  async #perform(task: wire.Task, runner: Runner): Promise<Reply> {
    const { value, error, finished } = await this.#attempt(task, runner);
    const reply = this.#reply(value, "tool", finished.notes);
    if (!error) return reply;
    if (Object(error.thrown) === error.thrown) failures.set(error.thrown as object, finished);
    throw error.thrown;
  }

  async #attempt(task: wire.Task, runner: Runner) {
    const notApplied = this.#run.supervisor.tools.find(task.tool)?.options.notApplied;
    const run = task.other_run ? this.#run.visiting(task.other_run, task.handle) : this.#run;
    const execution = new Execution(run, task, notApplied);
    const { ending, late, ...settled } = await execution.settle(runner, this.#signal);
    const finish = (ending: wire.GivenEnding) => task.handle.ask("finish", { ending });
    try {
      return { ...settled, finished: await finish(ending) };
    } finally {
      // It is only evidence, and nobody is left to tell if it cannot be stored.
      late?.then(({ ending }) => finish(ending)).catch(() => {});
    }
  }

  #reply(result: unknown, source: Reply["source"], notes: Notes): Reply {
    this.#run.raised(notes.alarm);
    this.#run.heard(notes.messages);
    return new Reply(result, source, notes);
  }
}
