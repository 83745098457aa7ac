/** What anyone with the store can do: look at runs, and decide their reviews. */

import { userInfo } from "node:os";
import { type AuditHead, headOf, type WireHead } from "./audit.js";
import { DecisionError } from "./errors.js";
import { encodeArguments } from "./json.js";
import {
  type Effect,
  effectOf,
  eventOf,
  type LedgerEvent,
  type Review,
  type RunInfo,
  reviewOf,
  runInfoOf,
  type WireEffect,
  type WireEvent,
  type WireReview,
  type WireRunInfo,
} from "./records.js";
import type { Registry } from "./registry.js";

/** Who decided and why, for the ledger. `by` defaults to the user's login. */
export interface Ruling {
  by?: string | undefined;
  why?: string | undefined;
}

/** An answer to an approval, in LangChain's shape. */
export type Decision =
  | { type: "approve" }
  | { type: "edit"; editedAction: { name: string; args: Record<string, unknown> } }
  | { type: "reject"; message?: string | undefined }
  | { type: "respond"; message: string };

/** An answer about an unknown outcome, or a diverged call. */
export type Resolution =
  | { resolution: "happened"; result?: unknown }
  | { resolution: "did_not_happen" | "new" }
  /** `effect` may be left out if the review shows only one. */
  | { resolution: "same"; effect?: number };

export abstract class Ledgers {
  /** @internal */
  abstract readonly tools: Registry;

  /** A page of runs, newest first. `unsettled` ones have an open review or unknown outcome. */
  async runs(
    page: { limit?: number; after?: string; unsettled?: boolean } = {},
  ): Promise<RunInfo[]> {
    const { limit = 100, after, unsettled = false } = page;
    return (await this.#ask<WireRunInfo[]>("runs", { limit, after, unsettled })).map(runInfoOf);
  }

  /** A run's events, oldest first, once their chain is checked. */
  async history(run: string): Promise<LedgerEvent[]> {
    return (await this.#ask<WireEvent[]>("history", { run })).map(eventOf);
  }

  /** A run's effects, oldest first. */
  async effects(run: string): Promise<Effect[]> {
    return (await this.#ask<WireEffect[]>("effects", { run })).map(effectOf);
  }

  /** The reviews that wait for a person, of one run or of all, oldest first. */
  async reviews(run?: string): Promise<Review[]> {
    return (await this.#ask<WireReview[]>("reviews", { run })).map(reviewOf);
  }

  /** One review, open or not. */
  async review(id: string): Promise<Review> {
    return reviewOf(await this.#ask<WireReview>("review", { id }));
  }

  /** Lets the call run, once, as it is. */
  approve(review: Review | string, ruling?: Ruling): Promise<void> {
    return this.decide([review], [{ type: "approve" }], ruling);
  }

  /** Lets the call run with these arguments in place of its own, perhaps to another `tool`. */
  async edit(
    review: Review | string,
    args: Record<string, unknown>,
    options: Ruling & { tool?: string } = {},
  ): Promise<void> {
    const name = options.tool ?? (await this.review(idOf(review))).tool ?? "";
    await this.decide([review], [{ type: "edit", editedAction: { name, args } }], options);
  }

  /** Refuses the call. The model is told `message`. */
  reject(review: Review | string, message?: string, ruling?: Ruling): Promise<void> {
    return this.decide([review], [{ type: "reject", message }], ruling);
  }

  /** Answers in the tool's place. */
  respond(review: Review | string, message: string, ruling?: Ruling): Promise<void> {
    return this.decide([review], [{ type: "respond", message }], ruling);
  }

  /** Answers approvals, in order. If any decision does not fit, none is taken. */
  async decide(
    reviews: readonly (Review | string)[],
    decisions: readonly Decision[],
    ruling?: Ruling,
  ): Promise<void> {
    await this.#decide(reviews, { approvals: { decisions: decisions.map(wireDecision) } }, ruling);
  }

  /** Settles an unknown outcome or a diverged call. */
  async resolve(review: Review | string, answer: Resolution & Ruling): Promise<void> {
    let resolution: unknown = answer.resolution;
    if (answer.resolution === "happened") {
      resolution = { happened: { result: answer.result ?? null } };
    } else if (answer.resolution === "same") {
      resolution = { same: { effect: answer.effect ?? (await this.#onlyCandidate(idOf(review))) } };
    }
    await this.#decide([review], { resolution }, answer);
  }

  /** Writes a run's chain under a signed head. A `keyFile` that does not exist is made. */
  async exportAudit(run: string, path: string, key: { keyFile?: string } = {}): Promise<AuditHead> {
    return headOf(await this.#ask<WireHead>("export", { run, path, key_file: key.keyFile }));
  }

  async #onlyCandidate(id: string): Promise<number> {
    const { candidates = [] } = (await this.review(id)).details;
    const [only, ...others] = candidates as { effect: number }[];
    if (only && others.length === 0) return only.effect;
    throw new DecisionError(`review ${id} shows no single effect, so name the \`effect\``);
  }

  async #decide(reviews: readonly (Review | string)[], decisions: object, ruling: Ruling = {}) {
    const { by = login(), why } = ruling;
    await this.#ask("decide", encodeArguments({ ids: reviews.map(idOf), decisions, by, why }));
  }

  async #ask<T>(operation: string, parameters: object | string): Promise<T> {
    return (await this.tools.connect()).ask(operation, parameters);
  }
}

function wireDecision(decision: Decision): object {
  if (!("editedAction" in decision)) return decision;
  const { editedAction, ...rest } = decision;
  return { ...rest, edited_action: editedAction };
}

function idOf(review: Review | string): string {
  return typeof review === "string" ? review : review.id;
}

/** @internal */
export function login(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user often has no name.
    return `user ${process.getuid?.()}`;
  }
}
