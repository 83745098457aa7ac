/** Waits that hold no thread, and that a signal ends. */

import { setTimeout } from "node:timers/promises";

const PAUSES = { firstMs: 2, longestMs: 100 };

/** A timer that is set for longer fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A signal of its own, so that many calls put no listeners on the one that they share. */
export function anyOf(...signals: (AbortSignal | undefined)[]): AbortSignal | undefined {
  const given = signals.filter((signal) => signal !== undefined);
  return given.length > 0 ? AbortSignal.any(given) : undefined;
}

/** Throws the signal's own reason. */
export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  const timer = setTimeout(Math.min(ms, LONGEST_TIMER_MS), undefined, { signal });
  await timer.catch(() => signal?.throwIfAborted());
}

/** Pauses between tries, which grow longer, until `ms` have passed. There is always one try. */
export async function* tries(
  ms: number,
  signal: AbortSignal | undefined,
  { firstMs, longestMs } = PAUSES,
): AsyncGenerator<void> {
  const deadline = performance.now() + ms;
  for (let pause = firstMs; ; pause = Math.min(pause * 2, longestMs)) {
    const triedAt = performance.now();
    yield;
    const left = deadline - performance.now();
    if (!(left > 0)) return;
    // A slow try gets as long a rest, so that waiting never keeps a store busy.
    await sleep(Math.min(Math.max(pause, performance.now() - triedAt), left), signal);
  }
}
