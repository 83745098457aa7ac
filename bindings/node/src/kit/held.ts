/** Making a framework's calls in a run. */

import { type Call, invalidCall, Reply } from "../call.js";
import { afterMiddleware } from "../delivery.js";
import { InvalidCall, NeedsReview } from "../errors.js";
import type { Job, Runner } from "../execution.js";
import { failureOf } from "../flow.js";
import type { Alarm } from "../generated/public.js";
import type * as wire from "../generated/wire.js";
import { encoded } from "../json.js";
import { login } from "../ledgers.js";
import type { CallContext, Run } from "../supervisor.js";
import { isFormOf } from "../tool.js";
import { Node } from "./interrupts.js";

type FrameworkJob = (
  context: CallContext,
  isAsAsked: boolean,
) => Promise<Job | undefined> | Job | undefined;

/** A run, while an adapter makes calls in it. `Adapter.hold` gives one. */
export class Held {
  readonly run: Run;
  readonly #adapters: wire.AdaptersHandle;
  readonly #turnAlarm: Alarm | null;
  readonly #node: Node | undefined;

  /** @internal */
  constructor(
    run: Run,
    adapters: wire.AdaptersHandle,
    alarm: Alarm | null,
    interrupt?: Node["interrupt"],
  ) {
    this.run = run;
    this.#adapters = adapters;
    this.#turnAlarm = alarm;
    this.#node = interrupt && new Node(run, adapters, interrupt);
  }

  /**
   * Passes `call` through the middleware and every check. If it may not run, throws `Refused`.
   *
   * `job` gets the tool and the arguments to run, which a person may have edited. It gives nothing
   * for a tool that the framework lacks. `isApproved` says that a person approved `call` in the
   * framework. That answer may come from a client, so it counts only for what was asked about.
   */
  async call(
    call: Call,
    job: FrameworkJob,
    options: { signal?: AbortSignal | undefined; isApproved?: boolean } = {},
  ): Promise<Reply> {
    const amend = options.isApproved ? (call: Call) => this.#recordApproval(call) : undefined;
    const route = { runner: this.#runner(call, job), signal: options.signal, amend };
    let reply: Reply;
    try {
      reply = await this.run.track(this.run.supervise(call, route));
    } catch (error) {
      const isOwnReview = error instanceof NeedsReview && !failureOf(error);
      if (!(isOwnReview && (await this.#node?.askAbout(error.review)))) throw error;
      return this.call(call, job, options);
    }
    const alarm = this.#turnAlarm;
    if (reply.alarm || !alarm) return reply;
    const after = `${reply.notes.after}\n\n${alarm.advice}`;
    return new Reply(reply.result, reply.source, { ...reply.notes, alarm, after });
  }

  /**
   * Whether the framework should ask a person about `call`. If so, its review is open. With
   * `isApproved`, it says whether there was reason to ask, and opens no review for that to approve.
   */
  async needsApproval(call: Call, { isApproved = false } = {}): Promise<boolean> {
    if (isApproved) {
      const request = { run: this.run.handle, call: await this.run.supervisor.tools.wire(call) };
      return this.#adapters.ask("has_reason_to_ask", request);
    }
    const gated = await this.#gated([call]);
    return gated.length > 0 && (await this.run.approvalsFor(gated)).reviews.length > 0;
  }

  /** Closes the review of a call that a person rejected in the framework. */
  async recordRejection(callId: string, why?: string): Promise<void> {
    const request = { run: this.run.handle, call_id: callId, by: login(), why };
    await this.#adapters.ask("record_rejection", request);
  }

  /** If it was held with an `interrupt`, interrupts until none of `calls` waits for approval. */
  async interruptFor(calls: readonly Call[]): Promise<void> {
    const gated = this.#node ? await this.#gated(calls) : [];
    if (gated.length > 0) await this.#node?.askApprovals(gated);
  }

  #runner(call: Call, job: FrameworkJob): Runner {
    return async (running) => {
      const context = running.context as CallContext;
      const tool = this.run.supervisor.tools.get(context.tool);
      if (tool.offer?.isRemote && running.isGuarded) {
        const given = {
          schema: encoded(tool.offer.jsonSchema),
          arguments: encoded(context.arguments),
        };
        const fault = this.#adapters.askNow("check_arguments", given);
        if (fault) throw invalidCall(context.tool, fault);
      }
      const isAsAsked = context.tool === call.tool && isFormOf(call.arguments, context.arguments);
      const found = await job(context, isAsAsked);
      running.isForAFramework = found !== undefined;
      return found ?? tool.job(context);
    };
  }

  /** Those that need approval, as the middleware will hand them on. */
  async #gated(calls: readonly Call[]): Promise<Call[]> {
    const handed: Call[] = [];
    for (const call of calls) {
      const gated = (await this.#isGated(call)) && (await afterMiddleware(this.run, call));
      if (gated) handed.push(gated);
    }
    return handed;
  }

  /** A call that cannot be judged needs no approval, and is refused when it is made. */
  async #isGated(call: Call): Promise<boolean> {
    const { tools } = this.run.supervisor;
    if (!tools.find(call.tool)) return false;
    try {
      const request = { run: this.run.handle, call: await tools.wire(call) };
      return await this.#adapters.ask("may_ask", request);
    } catch (error) {
      if (error instanceof InvalidCall) return false;
      throw error;
    }
  }

  async #recordApproval(call: Call): Promise<Call> {
    const wired = await this.run.supervisor.tools.wire(call);
    const request = { run: this.run.handle, call: wired, by: login(), may_edit: false };
    await this.#adapters.ask("record_approval", request);
    return call;
  }
}
