/** Running the code of one permit, and putting its end into the journal's terms. */

import type { CallContext } from "./call.js";
import { messageOf, NotApplied, ToolTimeout } from "./errors.js";
import type * as wire from "./generated/wire.js";
import { described, encoded } from "./json.js";
import { type Running, within } from "./scope.js";
import { LONGEST_TIMER_MS } from "./waiting.js";

const MOST_CAUSES = 32;

/** How a tool ended: `done` with its result, or another outcome with the reason. */
export type Ending = [wire.GivenOutcomeKind, unknown];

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

/** Orders the starts of jobs, and the errors that leave calls. */
let clock = 0;
const leftACallAt = new WeakMap<object, number>();

/** The error speaks of that call from now on, and not of any tool that it goes on through. */
export function noteLeavingACall(error: unknown): void {
  if (Object(error) === error) leftACallAt.set(error as object, ++clock);
}

interface Settled {
  ending: wire.GivenEnding;
  value?: unknown;
  error?: { thrown: unknown };
  /** How a job that was given up on ends. */
  late?: Promise<Settled>;
}

/** Runs the job of one permit. */
export class Execution {
  readonly #run: object;
  readonly #task: wire.Task;
  readonly #notApplied: ((error: unknown) => boolean) | undefined;
  readonly #running: Running;
  readonly #controller = new AbortController();
  readonly #startedAt = ++clock;
  #job: Job | undefined;

  constructor(run: object, task: wire.Task, notApplied?: (error: unknown) => boolean) {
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
    this.#run = run;
    this.#task = task;
    this.#notApplied = notApplied;
    this.#running = { context, permit: task.handle, isGuarded: task.is_guarded };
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
    const scope = { run: this.#run, running: this.#running };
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
        resolve({
          ending: { outcome: "abandoned", content: describe(thrown) },
          error: { thrown },
          late,
        });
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
    if (thrown) return { value, ending: this.#threw(thrown.error).ending };
    try {
      const [outcome, content] = this.#job?.read?.(value) ?? ["done", value];
      const json = this.#task.is_guarded ? encoded(content) : described(content);
      return { value, ending: { outcome, content: json } };
    } catch (error) {
      const why = `its result cannot be stored: ${messageOf(error)}`;
      return { value, ending: { outcome: "cut_off", content: why } };
    }
  }

  #threw(thrown: unknown): Settled {
    // That a hook changed nothing says nothing of the effect.
    const isClean = this.#task.work === "run" && this.#changedNothing(thrown);
    const outcome = isClean ? "not_applied" : "failed";
    return {
      ending: { outcome, content: describe(thrown), causes: causesOf(thrown) },
      error: { thrown },
    };
  }

  #changedNothing(thrown: unknown): boolean {
    if (!this.#job) return true;
    const error = this.#running.thrown?.error ?? this.#job.explain?.(thrown) ?? thrown;
    const isFromAnotherCall = (it: unknown) =>
      (leftACallAt.get(it as object) ?? 0) > this.#startedAt;
    // A framework runs an interrupted tool again from its start, which only an undeclared one may.
    if (isFromAnotherCall(error) || (this.#task.is_guarded && isFromAnotherCall(thrown)))
      return false;
    try {
      return error instanceof NotApplied || this.#notApplied?.(error) === true;
    } catch {
      // A predicate that fails has vouched for nothing.
      return false;
    }
  }
}

export function describe(thrown: unknown): string {
  return thrown instanceof Error ? `${thrown.name}: ${thrown.message}` : described(thrown).text;
}

/** The names and codes of an error, and of those that it wraps. */
function causesOf(thrown: unknown): string[] {
  const found = [thrown];
  for (let place = 0; place < Math.min(found.length, MOST_CAUSES); place++) {
    const { cause, errors } = Object(found[place]);
    found.push(...[cause, ...(Array.isArray(errors) ? errors : [])].filter(Boolean));
  }
  const labels = found.slice(0, MOST_CAUSES).flatMap((error) => {
    const { name, code, status, constructor: kind } = Object(error);
    return [name, code, status, kind?.name];
  });
  return labels.filter((it) => ["string", "number"].includes(typeof it)).map(String);
}
