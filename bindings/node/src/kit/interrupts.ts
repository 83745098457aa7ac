/** Reviews as a graph's interrupts. Rust says which answer belongs to which review. */

import type { Call } from "../call.js";
import { DecisionError, InvalidSetting } from "../errors.js";
import type { Review } from "../generated/public.js";
import type * as wire from "../generated/wire.js";
import type { Decision, Resolution, Ruling } from "../ledgers.js";
import { camelCased } from "../records.js";
import type { Run } from "../supervisor.js";
import { tries } from "../waiting.js";

/** What to resume an interrupt with. */
export type ReviewAnswer = Ruling & { reviews?: string[] } & (
    | { decisions: Decision[] }
    | Resolution
  );

/** One time that a node runs. @internal */
export class Node {
  constructor(
    private readonly run: Run,
    private readonly adapters: wire.AdaptersHandle,
    readonly interrupt: (request: object) => unknown,
  ) {}

  /** Interrupts until none of `calls` waits for approval. */
  async askApprovals(calls: Call[]): Promise<void> {
    const interrupts = await this.#interrupts(calls);
    if (this.run.waitMs > 0) await this.#waitFor((await this.run.approvalsFor(calls)).reviews);
    for (let error: string | undefined; await interrupts.ask("next"); ) {
      const approvals = await this.run.approvalsFor(calls);
      if (approvals.reviews.length === 0) return;
      const answer = this.interrupt({ ...approvals, ...said(error) });
      if (answer === undefined) return;
      error = await this.#take(interrupts, Object(answer));
    }
  }

  /** Interrupts until `review` is closed, and says whether it could. */
  async askAbout(review: Review): Promise<boolean> {
    const { id, kind, message } = review;
    // Another run's call is not for this conversation's client to see.
    const details = review.run === this.run.id ? await this.#detailsOf(review) : {};
    const interrupts = await this.#interrupts([]);
    let error: string | undefined;
    while ((await this.run.supervisor.review(id)).status === "open") {
      const answer = this.interrupt({ ...details, kind, message, reviews: [id], ...said(error) });
      if (answer === undefined) return false;
      error = await this.#take(interrupts, Object(answer));
    }
    return true;
  }

  /** An approval that only the call brought up, as a limit's is, has the shape of any other. */
  async #detailsOf({ id, kind, details }: Review): Promise<object> {
    if (kind !== "approval") return details;
    const request = await this.adapters.ask("request_of", { review: id });
    const reviewConfigs = request.review_configs.map(camelCased);
    return { ...details, actionRequests: request.action_requests, reviewConfigs };
  }

  async #interrupts(calls: Call[]): Promise<wire.InterruptsHandle> {
    const wired = await this.run.supervisor.tools.wireAll(calls);
    const node = { keeps_unfit_answers: true };
    return this.adapters.ask("interrupts", { run: this.run.handle, calls: wired, node });
  }

  /** Gives people the run's `waitMs` to answer elsewhere, from when they were first asked. */
  async #waitFor(reviews: string[]): Promise<void> {
    const isWaiting = (it: Review) => it.status === "open" && reviews.includes(it.id);
    const openedAt = (await this.run.reviews()).find(isWaiting)?.openedAt.getTime() ?? 0;
    for await (const _ of tries(openedAt + this.run.waitMs - Date.now(), undefined)) {
      if (!(await this.run.reviews()).some(isWaiting)) return;
    }
  }

  /** Gives the reason, if the answer does not fit. */
  async #take(
    interrupts: wire.InterruptsHandle,
    answer: ReviewAnswer,
  ): Promise<string | undefined> {
    try {
      const reviews = await interrupts.ask("answered", { named: answer.reviews });
      if (!reviews[0]) return "the answer must name its `reviews`";
      // A graph's client may have written the answer, names and all.
      const given = { ...answer, channel: "chat" as const };
      if ("resolution" in given) await this.run.supervisor.resolve(reviews[0], given);
      else await this.run.supervisor.decide(reviews, given.decisions, given);
      return undefined;
    } catch (error) {
      // Thrown from here, it would be thrown again on every resume.
      const isUnfit = [DecisionError, InvalidSetting, TypeError].some((it) => error instanceof it);
      if (isUnfit) return (error as Error).message;
      throw error;
    }
  }
}

function said(error: string | undefined): { error?: string } {
  return error ? { error } : {};
}
