/** The wire's answers, as the records that users read. */

import type { LedgerEvent, Order, Review, RunInfo } from "./generated/public.js";
import type * as wire from "./generated/wire.js";

type CamelCase<Name> = Name extends `${infer Head}_${infer Tail}`
  ? `${Head}${Capitalize<CamelCase<Tail>>}`
  : Name;

type CamelCased<T> = { [Name in keyof T as CamelCase<Name>]: T[Name] };

/** Only its own keys, since its members may be the user's values. */
export function camelCased<T extends object>(answer: T): CamelCased<T> {
  const entries = Object.entries(answer).map(([name, value]) => [
    name.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
    value,
  ]);
  return Object.fromEntries(entries);
}

export function reviewOf(review: wire.Review): Review {
  const decidedAt = review.decided_at === null ? null : new Date(review.decided_at);
  const stillNeeded = review.still_needed.map(camelCased);
  return { ...camelCased(review), openedAt: new Date(review.opened_at), decidedAt, stillNeeded };
}

export function orderOf(order: wire.Order): Order {
  const expiresAt = order.expires_at === null ? null : new Date(order.expires_at);
  return { ...camelCased(order), at: new Date(order.at), expiresAt };
}

export function eventOf(event: wire.Event): LedgerEvent {
  return { ...event, at: new Date(event.at) };
}

export function runInfoOf(run: wire.RunInfo): RunInfo {
  return {
    ...camelCased(run),
    startedAt: new Date(run.started_at),
    updatedAt: new Date(run.updated_at),
  };
}
