/** Loop detection alone, with no store. */

import { describe } from "./execution.js";
import { encodeOrDescribe } from "./json.js";
import type { Alarm } from "./records.js";
import { callablesWith, type Embedder, type LoopSettings, seconds, wireTable } from "./settings.js";
import { type Handle, root } from "./wire.js";

export interface DetectorOptions extends LoopSettings {
  /** Compares thoughts by meaning. If it fails, a thought is compared by its words. */
  embedder?: Embedder;
}

/** Watches the steps of one run. A step costs the same however long the run is. */
export class Detector {
  readonly #handle: Handle;
  /** With an embedder, requests wait for it on another thread, and this keeps them in order. */
  #queue: Promise<unknown> | undefined;

  constructor({ embedder, ...settings }: DetectorOptions = {}) {
    const options = { settings: wireTable(settings), has_embedder: embedder !== undefined };
    this.#handle = root.makeNow("detector", options, { callables: callablesWith(embedder) });
    this.#queue = embedder && Promise.resolve();
  }

  /**
   * Takes a finished step. Its arguments and result may be any values.
   *
   * `durationMs` is how long the call took. It tells a wait from a loop.
   */
  record(
    tool: string,
    args: unknown = {},
    result: unknown = "",
    {
      thought = "",
      failed = false,
      durationMs,
    }: { thought?: string; failed?: boolean; durationMs?: number } = {},
  ): Promise<Alarm | null> {
    const step = [tool, args, result, thought].map(encodeOrDescribe);
    // As text, NaN is refused with the rest that is no duration.
    const time = seconds(durationMs);
    const took = time === undefined || Number.isFinite(time) ? (time ?? null) : `"${time}"`;
    return this.#ask("record", `[${step.join()},${Boolean(failed)},${took}]`);
  }

  /** Throws `LoopBlocked` if the call would only go on with a loop. Do not record that one. */
  async check(tool: string, args: unknown = {}): Promise<void> {
    await this.#ask("admit", `[${[tool, args].map(encodeOrDescribe).join()}]`);
  }

  /**
   * The alarms in a list of messages, or a request body, of OpenAI or Anthropic. It neither uses
   * nor changes what has been recorded.
   */
  inspect(transcript: object): Promise<Alarm[]> {
    return this.#handle.ask("inspect", { transcript });
  }

  /** Forgets the run so far, as when a person speaks or a new task begins. */
  async reset(): Promise<void> {
    await this.#ask("reset", "{}");
  }

  /** The alarm that says to hand back to a person, until there is progress. */
  stopped(): Promise<Alarm | null> {
    return this.#ask("stopped", "{}");
  }

  /** `code`, with each call checked, timed and recorded. */
  guard<Arguments, Result>(
    tool: string,
    code: (args: Arguments) => Result | PromiseLike<Result>,
  ): (args: Arguments) => Promise<Result> {
    return async (args) => {
      await this.check(tool, args);
      const began = performance.now();
      let result: Result;
      try {
        result = await code(args);
      } catch (error) {
        await this.record(tool, args, describe(error), {
          failed: true,
          durationMs: performance.now() - began,
        });
        throw error;
      }
      await this.record(tool, args, result, { durationMs: performance.now() - began });
      return result;
    };
  }

  async #ask<T>(operation: string, parameters: string): Promise<T> {
    // It takes microseconds, which is less than the way to another thread.
    if (!this.#queue) return this.#handle.askNow(operation, parameters);
    const answer = this.#queue.then(() => this.#handle.ask<T>(operation, parameters));
    this.#queue = Promise.allSettled([answer]);
    return answer;
  }
}
