/** What Leeway reports: alarms, effects, reviews and runs. */

import type { Json } from "./json.js";

export type EffectKind =
  "read_only" | "idempotent" | "compensatable" | "irreversible" | "read_then_write";

export type Level = "nudge" | "block" | "stop";

/** A finding about a run. */
export interface Alarm {
  /** The sign that raised it, such as `identical_call`. */
  kind: string;
  level: Level;
  /** The evidence, in words. */
  why: string;
  /** What the model is told. */
  advice: string;
  /** The position of the message, or the number of the step, at which it was raised. */
  message: number;
  /** Where the loop began. The alarms of one loop share it. */
  began: number;
  /** The repeating tool, if there is one. */
  tool: string | null;
  /** Set if the run has had this loop's alarm at this level before, and so reports it no more. */
  ongoing?: true;
}

/** A journalled call. */
export interface Effect {
  id: number;
  tool: string;
  arguments: Record<string, Json>;
  state: "running" | "done" | "not_applied" | "failed" | "unknown" | "compensating" | "compensated";
  result: Json;
  idempotencyKey: string;
  callId: string | null;
}

/** A question for a person. */
export interface Review {
  id: string;
  run: string;
  kind: "approval" | "unknown_outcome" | "diverged" | "drift";
  /** The question, in words. */
  message: string;
  tool: string | null;
  arguments: Record<string, Json> | null;
  /** All that its kind records, as the ledger spells it: `allowed_decisions`, `candidates`… */
  details: Record<string, Json>;
  status: "open" | "decided" | "withdrawn" | "expired";
  openedAt: Date;
  decidedAt: Date | null;
  decidedBy: string | null;
}

/** One entry of a run's ledger. */
export interface LedgerEvent {
  at: Date;
  /** Such as `effect_started` or `review_decided`. */
  kind: string;
  details: Record<string, Json>;
}

/** A run at a glance. */
export interface RunInfo {
  id: string;
  state: "running" | "detached" | "interrupted" | "closed";
  goal: string | null;
  startedAt: Date;
  updatedAt: Date;
  attempts: number;
  calls: number;
  effects: number;
  alarms: number;
  openReviews: number;
}

/** A value of a Rust enum. @internal */
export type Tagged<Name extends string, Content = Record<string, Json>> =
  Name | Record<Name, Content>;

/** @internal */
export function variant<Name extends string, Content>(
  tagged: Tagged<Name, Content>,
): [Name, Content?] {
  return typeof tagged === "string" ? [tagged] : (Object.entries(tagged)[0] as [Name, Content]);
}

/** @internal */
export interface WireEffect {
  intent: Pick<Effect, "tool" | "arguments"> & {
    effect: number;
    idempotency_key: string;
    call_id?: string;
  };
  state: Tagged<Effect["state"]>;
  result: Json;
}

/** @internal */
export function effectOf({ intent, state, result }: WireEffect): Effect {
  return {
    id: intent.effect,
    tool: intent.tool,
    arguments: intent.arguments,
    state: variant(state)[0],
    result,
    idempotencyKey: intent.idempotency_key,
    callId: intent.call_id ?? null,
  };
}

/** @internal */
export interface WireReview extends Pick<Review, "run" | "message" | "tool" | "arguments"> {
  review: {
    id: string;
    question: Tagged<Review["kind"]>;
    status: Tagged<Review["status"], { at: number; ruling: { by: string } }>;
    opened_at: number;
  };
}

/** @internal */
export function reviewOf({ review, ...shared }: WireReview): Review {
  const [kind, details = {}] = variant(review.question);
  const [status, decided] = variant(review.status);
  return {
    id: review.id,
    kind,
    ...shared,
    details,
    status,
    openedAt: new Date(review.opened_at),
    decidedAt: decided ? new Date(decided.at) : null,
    decidedBy: decided?.ruling.by ?? null,
  };
}

/** @internal */
export interface WireEvent {
  at: number;
  event: Tagged<string>;
}

/** @internal */
export function eventOf({ at, event }: WireEvent): LedgerEvent {
  const [kind, details = {}] = variant(event);
  return { at: new Date(at), kind, details };
}

/** @internal */
export type WireRunInfo = [
  string,
  RunInfo["state"],
  Pick<RunInfo, "goal" | "attempts" | "calls" | "effects" | "alarms"> &
    Record<"started_at" | "updated_at" | "open_reviews", number>,
];

/** @internal */
export function runInfoOf([id, state, summary]: WireRunInfo): RunInfo {
  const { goal, attempts, calls, effects, alarms, open_reviews: openReviews } = summary;
  const [startedAt, updatedAt] = [new Date(summary.started_at), new Date(summary.updated_at)];
  return { id, state, goal, startedAt, updatedAt, attempts, calls, effects, alarms, openReviews };
}
