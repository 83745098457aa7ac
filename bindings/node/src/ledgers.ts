/** What anyone with the store can do: look at runs, and decide their reviews. */

import { userInfo } from "node:os";
import { errorOf, InvalidSetting, warn } from "./errors.js";
import type {
  AuditHead,
  Channel,
  Effect,
  LedgerEvent,
  Review,
  RunInfo,
} from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { Encoded, encodeArguments, isRecord } from "./json.js";
import { camelCased, eventOf, reviewOf, runInfoOf } from "./records.js";
import type { Registry } from "./registry.js";
import { checkKeys, expect } from "./settings.js";
import { traceReviews } from "./tracing.js";
import { tries } from "./waiting.js";
import { root } from "./wire.js";

/** A look for decisions may read many runs. */
const PAUSES_BETWEEN_LOOKS = { firstMs: 50, longestMs: 500 };

/** Who did something and why, for the ledger. `by` defaults to the user's login. */
export interface Author {
  by?: string | undefined;
  why?: string | undefined;
}

/** Who decided and why. */
export interface Ruling extends Author {
  /** Marks an answer whose giver has not signed in, and which so meets no role. */
  channel?: Channel | undefined;
}

/** Which decisions to wait for, and for how long. With no `reviews` or `run`, those of any run. */
export interface WaitOptions {
  reviews?: readonly (Review | string)[] | undefined;
  run?: string | undefined;
  timeoutMs?: number | undefined;
  /** Ends the wait with its reason. No decision is lost. */
  signal?: AbortSignal | undefined;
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
    return (await this.tools.ask("runs", { limit, after, unsettled })).map(runInfoOf);
  }

  /** A run's events, oldest first, once their chain is checked. */
  async history(run: string): Promise<LedgerEvent[]> {
    return (await this.tools.ask("history", { run })).map(eventOf);
  }

  /** A run's effects, oldest first. */
  async effects(run: string): Promise<Effect[]> {
    return (await this.tools.ask("effects", { run })).map(camelCased);
  }

  /** The reviews that wait for a person, of one run or of all, oldest first. */
  async reviews(run?: string): Promise<Review[]> {
    return (await this.tools.ask("reviews", { run })).map(reviewOf);
  }

  /** One review, open or not. */
  async review(id: string): Promise<Review> {
    return reviewOf(await this.tools.ask("review", { id }));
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
    expect("an object", { args });
    expect("a string", { tool: options.tool });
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
    expect("a list", { reviews, decisions });
    const response = { decisions: Array.from(decisions, wireDecision) };
    const ids = Array.from(reviews, idOf);
    await this.tools.ask("decide", { reviews: ids, response, ...wireRuling(ruling) });
    await traceReviews(this.tools, ids);
  }

  /** Settles an unknown outcome or a diverged call. */
  async resolve(review: Review | string, answer: Resolution & Ruling): Promise<void> {
    await this.tools.ask("resolve", {
      review: idOf(review),
      resolution: answer.resolution,
      result: new Encoded(encodeArguments("result" in answer ? answer.result : null)),
      effect: "effect" in answer ? answer.effect : null,
      ...wireRuling(answer),
    });
    await traceReviews(this.tools, [idOf(review)]);
  }

  /**
   * Waits until there is reason to resume an agent, and gives the reviews that are that reason.
   *
   * With `reviews`, that is when none of them is open. Otherwise it is when a review was decided or
   * has expired, and its agent has yet to act on that. After `timeoutMs` it gives those that there
   * are, which may be none. It outlasts an outage of the store, unless its time runs out meanwhile.
   */
  async waitForDecisions(options: WaitOptions = {}): Promise<Review[]> {
    checkKeys("`waitForDecisions`", options, ["reviews", "run", "timeoutMs", "signal"]);
    const { reviews, run, timeoutMs = Infinity, signal } = options;
    expect("a list", { reviews });
    expect("an AbortSignal", { signal });
    if (!(typeof timeoutMs === "number" && timeoutMs >= 0)) {
      throw new InvalidSetting("`timeoutMs` must be a number that is not negative");
    }
    signal?.throwIfAborted();
    const awaited = { reviews: reviews && Array.from(reviews, idOf), run };
    let latest: wire.Decisions = { reviews: [], are_enough: false, outage: null };
    for await (const _ of tries(timeoutMs, signal, PAUSES_BETWEEN_LOOKS)) {
      const look = await this.tools.ask("decisions", awaited);
      if (look.outage && !latest.outage)
        warn(`still waiting for decisions: ${look.outage.message}`);
      latest = look;
      if (look.are_enough) break;
    }
    if (latest.outage) throw errorOf(latest.outage);
    return latest.reviews.map(reviewOf);
  }

  /** The reviews of calls that were approved, and that no agent has come back to make. */
  async unmadeCalls(): Promise<Review[]> {
    return (await this.tools.ask("unmade_calls", {})).map(reviewOf);
  }

  /** Gives up on an answer that the agent will never come for. An approval then no longer holds. */
  async dismiss(review: Review | string, author?: Author): Promise<void> {
    await this.tools.ask("dismiss", { review: idOf(review), ...wireAuthor(author) });
  }

  /** Writes a run's chain under a signed head. A `keyFile` that does not exist is made. */
  async exportAudit(run: string, path: string, key: { keyFile?: string } = {}): Promise<AuditHead> {
    return camelCased(await this.tools.ask("export", { run, path, key_file: key.keyFile }));
  }
}

/**
 * Checks an export. `AuditError` names the first broken link.
 *
 * With no `publicKey` any signer is accepted, so whoever rewrote the file can have signed it too.
 */
export async function verifyAudit(
  path: string,
  signer: { publicKey?: string } = {},
): Promise<AuditHead> {
  checkKeys("`verifyAudit`", signer, ["publicKey"]);
  return camelCased(await root.ask("verify", { path, public_key: signer.publicKey }));
}

function wireDecision(decision: Decision): wire.GivenWireDecision {
  if (!(isRecord(decision) && "editedAction" in decision)) return decision;
  const { editedAction, ...rest } = decision;
  const args = new Encoded(encodeArguments(editedAction.args));
  return { ...rest, edited_action: { ...editedAction, args } };
}

/** @internal */
export function wireAuthor(author: Author = {}) {
  expect("an object", { author });
  return { by: author?.by ?? login(), why: author?.why };
}

function wireRuling(ruling: Ruling = {}) {
  return { ...wireAuthor(ruling), channel: ruling?.channel };
}

function idOf(review: Review | string): string {
  const id = (typeof review === "object" && review.id) || review;
  expect("a string", { review: id });
  return id as string;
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
