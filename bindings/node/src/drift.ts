/** Holding an agent to one goal. */

import { NeedsReview } from "./errors.js";
import type { Calibration, Review, Verdict } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { described } from "./json.js";
import { camelCased, reviewOf } from "./records.js";
import { checkKeys, expect, wireTable } from "./settings.js";

/** What an agent says of itself. */
export interface Check {
  /** What it is working on. */
  goal: string;
  /** The default is `advancing`. */
  progress?: wire.Progress;
  /** How far it is from done, from 0 to 10. */
  distance?: number | null;
  tokens?: number;
}

export interface HarnessOptions {
  /** In place of the supervisor's. */
  calibration?: Calibration;
  /** How alike a goal is to the original one, from 0 to 1. If it fails, word overlap is used. */
  similarity?: (goal: string, ground: string) => number | PromiseLike<number>;
}

/** A person's answer about drift. */
export interface DriftResolution {
  decision: "return" | "allow" | "stop";
  note: string | null;
}

/** Checks an agent against its original goal, which it cannot change. See `Run.harness`. */
export class Harness {
  readonly #handle: wire.HarnessHandle;

  /** @internal */
  constructor(handle: wire.HarnessHandle) {
    this.#handle = handle;
  }

  /** @internal */
  static async of(run: wire.RunHandle, options: HarnessOptions): Promise<Harness> {
    checkKeys("a harness", options, ["calibration", "similarity"]);
    const { calibration, similarity } = options;
    expect("a function", { similarity });
    const compare = similarity && (({ goal, ground }: wire.Goals) => similarity(goal, ground));
    return new Harness(
      await run.ask("harness", { calibration: wireTable(calibration), similarity: compare }),
    );
  }

  /** The original goal, if there is one yet. With none, the first check sets it. */
  goal(): Promise<string | null> {
    return this.#handle.ask("ground");
  }

  async check(state: Check): Promise<Verdict> {
    return camelCased(await this.#handle.ask("check", { check: wireCheck(state) }));
  }

  /** Changes the original goal, at a person's request. Never let the agent call this. */
  async setGoal(goal: string): Promise<void> {
    await this.#handle.ask("set_goal", { goal });
  }

  /** Opens a subgoal with an original goal of its own, and this calibration and similarity. */
  async sub(subgoal: Pick<Check, "goal" | "distance">): Promise<Harness> {
    return new Harness(await this.#handle.ask("sub", { check: wireCheck(subgoal) }));
  }

  /** Asks a person about the agent's drift. Gives nothing if the latest check was not drifting. */
  async escalate(): Promise<Review | null> {
    const review = await this.#handle.ask("escalate");
    return review && reviewOf(review);
  }

  /** The person's answer, once. */
  async resolution(): Promise<DriftResolution | null> {
    try {
      return (await this.#handle.ask("resolution")) as DriftResolution | null;
    } catch (error) {
      if (error instanceof NeedsReview) return null;
      throw error;
    }
  }

  /** Its checks: how many drifted and why, and Φ as a sparkline. */
  report(): Promise<string> {
    return this.#handle.ask("report");
  }

  /** Every goal of the run, indented, and whether the tree has stalled. */
  treeReport(): Promise<string> {
    return this.#handle.ask("tree_report");
  }
}

/** It is whatever a model said. Rust decides what of it can be read. @internal */
export function wireCheck({
  goal,
  progress = "advancing",
  distance,
  tokens,
}: Check): wire.GivenCheck {
  return {
    goal: described(goal),
    progress: described(progress),
    distance: described(distance === undefined ? "unstated" : distance),
    tokens: Number.isSafeInteger(tokens) && Number(tokens) >= 0 ? tokens : null,
  };
}
