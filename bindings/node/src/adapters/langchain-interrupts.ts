/**
 * Reviews as LangGraph interrupts.
 *
 * A node runs again from its start when it is resumed, and its interrupts get their old answers by
 * order. So an answer that may have been meant for another review counts only if it names its own.
 */

import { interrupt } from "@langchain/langgraph";
import type { Call } from "../call.js";
import { DecisionError, InvalidSetting } from "../errors.js";
import type { Decision, Resolution, Ruling } from "../ledgers.js";
import type { Review } from "../records.js";
import type { Run } from "../run.js";
import { tries } from "../waiting.js";

/** What to resume an interrupt with. */
export type ReviewAnswer = Ruling & { reviews?: string[] } & (
    | { decisions: Decision[] }
    | Resolution
  );

const UNNAMED = "the answer must name its `reviews`";

/** Interrupts until none of `calls` waits for approval. */
export async function askApprovals(run: Run, calls: Call[]): Promise<void> {
  const isAsked = (review: Review) => calls.some((call) => call.id === review.details.call_id);
  const earlier = await run.reviews();
  const asked = (await run.approvalsFor(calls)).reviews;
  // A retry shares the review that is open for its operation.
  const known = earlier.filter((it) => isAsked(it) || asked.includes(it.id)).map((it) => it.id);
  if (asked.some((id) => !known.includes(id))) await waitFor(run, asked);
  for (let error: string | undefined; ; ) {
    const approvals = await run.approvalsFor(calls);
    if (approvals.reviews.length === 0) return;
    const isUnchanged = String(known) === String(approvals.reviews);
    const answer = interrupt({ ...approvals, ...(error && { error }) });
    error = await take(run, answer, approvals.reviews, isUnchanged);
  }
}

/** Gives people the run's `waitMs` to answer elsewhere. */
async function waitFor(run: Run, reviews: string[]): Promise<void> {
  for await (const _ of run.waitMs > 0 ? tries(run.waitMs, undefined) : []) {
    if (!(await run.reviews()).some((it) => it.status === "open" && reviews.includes(it.id)))
      return;
  }
}

/** Interrupts until `review` is closed. */
export async function askAbout(run: Run, { id, kind, message, details }: Review): Promise<void> {
  for (let error: string | undefined; (await run.supervisor.review(id)).status === "open"; ) {
    const answer = interrupt({ ...details, kind, message, reviews: [id], ...(error && { error }) });
    error = await take(run, answer, [id], false);
  }
}

/** A graph can be interrupted only if it has a checkpointer. */
export function cannotInterrupt(error: unknown): boolean {
  return Object(error).lc_error_code === "MISSING_CHECKPOINTER";
}

/** Gives the reason, if the answer does not fit. */
async function take(run: Run, given: unknown, asked: string[], mayBeUnnamed: boolean) {
  const answer: ReviewAnswer = Object(given);
  const reviews = answer.reviews ?? (mayBeUnnamed ? asked : []);
  const [first] = reviews;
  if (!Array.isArray(reviews) || !first || !reviews.every((id) => asked.includes(id)))
    return UNNAMED;
  try {
    if ("resolution" in answer) await run.supervisor.resolve(first, answer);
    else await run.supervisor.decide(reviews, answer.decisions, answer);
    return undefined;
  } catch (error) {
    // Thrown from here, it would be thrown again on every resume.
    const isUnfit = [DecisionError, InvalidSetting, TypeError].some((it) => error instanceof it);
    if (isUnfit) return (error as Error).message;
    throw error;
  }
}
