/** Holding an agent to one goal. */

import { NeedsReview } from "./errors.js";
import { encodeOrDescribe } from "./json.js";
import { type Review, reviewOf, type WireReview } from "./records.js";
import { checkKeys, wireTable } from "./settings.js";
import type { Callables, Handle } from "./wire.js";

/** What an agent says of itself. */
export interface Check {
  /** What it is working on. */
  goal: string;
  /** The default is `advancing`. */
  progress?: "advancing" | "stuck" | "circling";
  /** How far it is from done, from 0 to 10. */
  distance?: number | null;
  tokens?: number;
}

/** Whether an agent is holding to its goal. */
export interface Verdict {
  /** Whether to step in. A stall or a self-report is only a warning the first time. */
  drifting: boolean;
  /** `grounded`, `advancing`, `goal-drift`, `stalled`, `self-report:…` or `ungrammatical`. */
  reason: string;
  /** The displacement from the ground, from 0 to 1. */
  phi: number;
  groundScore: number;
  /** What the model is told. */
  advice: string;
  /** The evidence, in words. */
  why: string;
  /** Whether an observer gave the state, which makes `phi` a lower bound. */
  inferred: boolean;
  /** Why word overlap was used in place of the similarity or the embeddings. */
  fallback: string | null;
}

/** The `[drift]` table of `leeway.toml`. */
export interface Calibration {
  rules?: "leeway" | "published";
  goalMin?: number;
  embeddingMin?: number;
  reversalMax?: number;
  selfReportMin?: number;
  stallWindow?: number;
  wGoal?: number;
  wDistance?: number;
  wProgress?: number;
  echoMin?: number;
  dialogueWindow?: number;
  treeWindow?: number;
  unspelled?: boolean;
  unspelledMin?: number;
  unspelledWindow?: number;
}

export interface HarnessOptions {
  /** In place of the supervisor's. */
  calibration?: Calibration;
  /** How alike a goal is to the ground, from 0 to 1. If it fails, word overlap is used. */
  similarity?: (goal: string, ground: string) => number | PromiseLike<number>;
}

/** A person's answer about drift. */
export interface DriftResolution {
  decision: "return" | "allow" | "stop";
  note: string | null;
}

/** Checks an agent against a ground that it cannot move. `Run.harness` gives that of a run. */
export class Harness {
  readonly #handle: Handle;

  /** @internal */
  constructor(handle: Handle) {
    this.#handle = handle;
  }

  /** @internal */
  static async of(run: Handle, options: HarnessOptions): Promise<Harness> {
    checkKeys("a harness", options, ["calibration", "similarity"]);
    const { calibration, similarity } = options;
    const callables: Callables = new Map();
    if (similarity) callables.set("similarity", (goals: [string, string]) => similarity(...goals));
    const parameters = {
      calibration: calibration && wireTable(calibration),
      has_similarity: callables.size > 0,
    };
    return new Harness(await run.make("harness", parameters, { callables }));
  }

  /** The ground, if there is one yet. With none, the first check sets it. */
  goal(): Promise<string | null> {
    return this.#handle.ask("ground");
  }

  check(state: Check): Promise<Verdict> {
    return judge(this.#handle, state);
  }

  /** Moves the ground, on a person's word. Never let the agent call this. */
  async setGoal(goal: string): Promise<void> {
    await this.#handle.ask("set_goal", { goal });
  }

  /** Opens a subgoal with a ground of its own, and this calibration and similarity. */
  async sub(subgoal: Pick<Check, "goal" | "distance">): Promise<Harness> {
    return new Harness(await this.#handle.make("sub", wireCheck(subgoal)));
  }

  /** Asks a person about the agent's drift. Gives nothing if the latest check was not drifting. */
  async escalate(): Promise<Review | null> {
    const review = await this.#handle.ask<WireReview | null>("escalate");
    return review && reviewOf(review);
  }

  /** The person's answer, once. */
  async resolution(): Promise<DriftResolution | null> {
    try {
      return await this.#handle.ask("resolution");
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

/** @internal */
export async function judge(runOrHarness: Handle, state: Check): Promise<Verdict> {
  type Wire = Omit<Verdict, "groundScore"> & { ground_score: number };
  const { ground_score, ...verdict } = await runOrHarness.ask<Wire>("check", wireCheck(state));
  return { ...verdict, groundScore: ground_score };
}

/** It is whatever a model said. Rust decides what of it can be read. */
function wireCheck({ goal, progress = "advancing", distance, tokens }: Check): string {
  const said = {
    goal,
    progress,
    distance: distance === undefined ? "unstated" : distance,
    tokens: Number.isSafeInteger(tokens) && Number(tokens) >= 0 ? tokens : null,
    inferred: false,
  };
  return `{${Object.entries(said).map(([name, value]) => `"${name}":${encodeOrDescribe(value)}`)}}`;
}
