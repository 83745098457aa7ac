/** Loop detection alone, with no store. */

import { InvalidSetting } from "./errors.js";
import { describe } from "./execution.js";
import type { Alarm, LoopSettings } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { described, encoded } from "./json.js";
import { type Embedder, expect, wireEmbedder, wireLoops } from "./settings.js";
import { exact, root } from "./wire.js";

export interface DetectorOptions extends LoopSettings {
  /** Compares thoughts by meaning. If it fails, a thought is compared by its words. */
  embedder?: Embedder;
}

/** Watches the steps of one run. A step costs the same however long the run is. */
export class Detector {
  readonly #handle: wire.DetectorHandle;
  /** With an embedder, requests wait for it on another thread, and this keeps them in order. */
  #queue: Promise<unknown> | undefined;

  constructor({ embedder, ...settings }: DetectorOptions = {}) {
    this.#handle = root.askNow("detector", {
      settings: wireLoops(settings),
      embedder: wireEmbedder(embedder),
    });
    this.#queue = embedder && Promise.resolve();
  }

  /**
   * Takes a finished step. Its arguments and result may be any values.
   *
   * `durationMs` is how long the call took. It tells a wait from a loop.
   */
  async record(
    tool: string,
    args: unknown = {},
    result: unknown = "",
    {
      thought = "",
      failed = false,
      durationMs,
    }: { thought?: string; failed?: boolean; durationMs?: number } = {},
  ): Promise<Alarm | null> {
    if (durationMs != null && !(Number.isFinite(durationMs) && durationMs >= 0)) {
      throw new InvalidSetting("`durationMs` must be a number, and not below 0");
    }
    const step = {
      tool: described(tool),
      arguments: described(args),
      result: described(result),
      thought: described(thought),
      failed: Boolean(failed),
      duration: durationMs === undefined ? undefined : encoded(durationMs / 1000),
    };
    return this.#ask("record", { step });
  }

  /** Throws `LoopBlocked` if the call would only go on with a loop. Do not record that one. */
  async check(tool: string, args: unknown = {}): Promise<void> {
    await this.#ask("admit", { tool: described(tool), arguments: described(args) });
  }

  /**
   * The alarms in a list of messages, or a request body, of OpenAI or Anthropic. It neither uses
   * nor changes what has been recorded.
   */
  async inspect(transcript: object): Promise<Alarm[]> {
    return this.#handle.ask("inspect", { transcript: exact("transcript", transcript) });
  }

  /** Forgets the run so far, as when a person speaks or a new task begins. */
  async reset(): Promise<void> {
    await this.#ask("reset", {});
  }

  /** The alarm that says to hand back to a person, until there is progress. */
  async stopped(): Promise<Alarm | null> {
    return this.#ask("stopped", {});
  }

  /** `code`, with each call checked, timed and recorded. */
  guard<Arguments, Result>(
    tool: string,
    code: (args: Arguments) => Result | PromiseLike<Result>,
  ): (args: Arguments) => Promise<Result> {
    expect("a function", { code });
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

  #ask<Name extends keyof wire.DetectorOperations>(
    operation: Name,
    parameters: wire.DetectorOperations[Name]["takes"],
  ) {
    // It takes microseconds, which is less than the way to another thread.
    if (!this.#queue) return this.#handle.askNow(operation, parameters);
    const answer = this.#queue.then(() => this.#handle.ask(operation, parameters));
    this.#queue = Promise.allSettled([answer]);
    return answer;
  }
}
