/** A run, in the hands of its one writer. */

import { type Call, type CallOptions, type Reply, wireCall } from "./call.js";
import { deliver, type Route } from "./delivery.js";
import { type Check, Harness, type HarnessOptions, wireCheck } from "./drift.js";
import { RunBusy, RunClosed } from "./errors.js";
import type { Runner } from "./execution.js";
import { Flow } from "./flow.js";
import type { Alarm, Effect, LedgerEvent, Order, Review, Verdict } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { encoded, type Json } from "./json.js";
import { meaningOf } from "./meaning.js";
import { aroundModel, type Middleware } from "./middleware.js";
import { camelCased, eventOf, orderOf, reviewOf } from "./records.js";
import type { Registry } from "./registry.js";
import { runningIn, within } from "./scope.js";
import { checkKeys, expect } from "./settings.js";
import type { Tool } from "./tool.js";
import { traceReviews } from "./tracing.js";
import { anyOf, tries } from "./waiting.js";

/** How many alarms, and how many messages, a run keeps. */
const KEPT = 100;

export interface RunOptions {
  /** What the run is for. */
  goal?: string | undefined;
  /** What it is about, such as its tenant. Scopes, rules, limits and orders go by these. */
  labels?: Readonly<Record<string, string>> | undefined;
  /** Says that the agent continues from the state saved with `Run.checkpoint`. */
  checkpoint?: string | undefined;
  /** How long a call waits for a person, before it throws `NeedsReview` or `Paused`. */
  waitMs?: number;
  /** How long to wait for another worker to let go, before `RunBusy`. */
  waitForLeaseMs?: number;
  /** Gives up every call and wait of the run. */
  signal?: AbortSignal | undefined;
}

/** What a rollback did. */
export interface Rollback {
  /** The ids of the effects that it undid, in that order. */
  undone: number[];
  /** The effects that stand, or may, since their tools cannot be undone. */
  standing: Effect[];
}

/** The calls of one turn that wait for a person, in the shape of LangChain's `HITLRequest`. */
export interface Approvals {
  /** The id of each call's review, for `Supervisor.decide`. Empty if no call waits. */
  reviews: string[];
  actionRequests: { name: string; args: Record<string, Json>; description?: string }[];
  reviewConfigs: { actionName: string; allowedDecisions: string[]; argsSchema?: Json }[];
}

/** What a run needs of its supervisor. */
export interface RunOwner {
  /** @internal */
  readonly tools: Registry;
  /** @internal */
  readonly middleware: readonly Middleware<unknown>[];
  /** @internal */
  announce(alarm: Alarm, run: object): unknown;
}

/** One attempt at a task. `Supervisor.run` gives one. Any number of calls may be made at once. */
export class Run<Supervisor extends RunOwner> {
  readonly supervisor: Supervisor;
  readonly id: string;
  /** @internal */
  readonly handle: wire.RunHandle;
  /** @internal */
  readonly waitMs: number;
  /** @internal */
  isClosing = false;
  readonly #signal: AbortSignal | undefined;
  readonly #alarms: Alarm[] = [];
  readonly #messages: string[] = [];
  readonly #inFlight = new Set<Promise<unknown>>();

  /** @internal */
  constructor(
    supervisor: Supervisor,
    id: string,
    handle: wire.RunHandle,
    options: RunOptions = {},
  ) {
    this.supervisor = supervisor;
    this.id = id;
    this.handle = handle;
    this.waitMs = options.waitMs ?? 0;
    this.#signal = options.signal;
  }

  /** @internal */
  static async open<Supervisor extends RunOwner>(
    supervisor: Supervisor,
    id: string,
    options: RunOptions,
  ) {
    checkKeys("a run", options, [
      "goal",
      "labels",
      "checkpoint",
      "waitMs",
      "waitForLeaseMs",
      "signal",
    ]);
    expect("a number", { waitMs: options.waitMs, waitForLeaseMs: options.waitForLeaseMs });
    expect("an AbortSignal", { signal: options.signal });
    const run = new Run(supervisor, id, await take(supervisor, id, options), options);
    try {
      await run.reconcile(run.#signalFor());
    } catch (error) {
      await run.handle.ask("close");
      throw error;
    }
    return run;
  }

  /** Calls `work` so that the supervised tools which it calls, even later, belong to this run. */
  enter<T>(work: () => T): T {
    return within({ run: this }, work);
  }

  /**
   * Ends the attempt, once the calls that have started are over. Each outcome that is still unknown
   * is reconciled, or gets a review.
   */
  async close(): Promise<void> {
    this.isClosing = true;
    // When one call of a `Promise.all` fails, the others would be cut off with no outcome.
    if (!runningIn(this)) await Promise.allSettled(this.#inFlight);
    try {
      if (!this.#signal?.aborted) await this.reconcile(this.#signalFor());
    } catch (error) {
      if (!(error instanceof RunClosed)) throw error;
    } finally {
      await this.handle.ask("close");
    }
  }

  /** Calls a tool by its name, and gives its result. */
  async call(
    tool: string,
    args: Call["arguments"] = {},
    options: CallOptions = {},
  ): Promise<unknown> {
    return (await this.dispatch({ tool, arguments: args, id: options.id }, options)).result;
  }

  /** The same as `call`, but with the notes for the model, such as a nudge. */
  async dispatch(call: Call, options: Pick<CallOptions, "signal"> = {}): Promise<Reply> {
    expect("an object", { call });
    return this.callTool(this.supervisor.tools.find(call.tool), call, options.signal);
  }

  /** Calls `send(body)` through the middleware. */
  async callModel<Body, T>(body: Body, send: (body: Body) => T | PromiseLike<T>): Promise<T> {
    expect("a function", { send });
    await new Flow(this, this.#signalFor()).drain(() => this.handle.ask("begin_model_call"));
    const handler = aroundModel(this.supervisor.middleware, async (it) => send(it.body as Body));
    return (await handler({ run: this, body, signal: this.#signalFor() })) as T;
  }

  /** Undoes every compensatable effect, newest first. After a failure or crash, call it again. */
  async rollback(): Promise<Rollback> {
    const flow = new Flow(this, this.#signalFor());
    const undone = await this.handle.ask("rollback_order");
    for (const effect of undone) await flow.drain(() => this.handle.ask("begin_undo", { effect }));
    return { undone, standing: (await this.handle.ask("standing")).map(camelCased) };
  }

  /** Asks about all of a turn's calls that need approval, at once and before any runs. */
  async requestApprovals(calls: readonly Call[]): Promise<Approvals> {
    return this.approvalsFor(await this.#completed(calls));
  }

  /** The same, for calls that are made just as they are. @internal */
  async approvalsFor(calls: readonly Call[]): Promise<Approvals> {
    const given = await this.supervisor.tools.wireAll(calls);
    const { reviews, request } = await this.handle.ask("request_approvals", { calls: given });
    await traceReviews(this.supervisor.tools, reviews);
    const reviewConfigs = request.review_configs.map(camelCased);
    return {
      reviews,
      actionRequests: request.action_requests as Approvals["actionRequests"],
      reviewConfigs,
    };
  }

  /** Notes a reply of the model, so that its calls count as one turn. This is optional. */
  async startTurn(thought = "", calls: readonly Call[] = []): Promise<Alarm | null> {
    const given = await this.supervisor.tools.wireAll(await this.#completed(calls));
    const turn = { thought: encoded(thought), calls: given };
    return this.raised(await this.handle.ask("start_turn", turn));
  }

  /** Judges what the agent says of itself against the run's goal. */
  async check(state: Check): Promise<Verdict> {
    return camelCased(await this.handle.ask("check", { check: wireCheck(state) }));
  }

  /** The harness of the run's goal, to move it, and for subgoals, escalation and reports. */
  harness(options: HarnessOptions = {}): Promise<Harness> {
    return Harness.of(this.handle, options);
  }

  /**
   * Notes new instructions: loop checks start afresh, and an irreversible call may recur. A message
   * whose id the run has had before, as when a queue delivers it again, allows nothing. Its `words`
   * are only for the judge.
   */
  async personSpoke(messageId?: string, { words }: { words?: string } = {}): Promise<void> {
    await this.handle.ask("person_spoke", { message_id: messageId, words });
  }

  /** Notes that earlier messages were summarised or dropped, so that a call may recur reworded. */
  async compacted(): Promise<void> {
    await this.handle.ask("compacted");
  }

  /** Notes a new task that no person set, such as a timer's tick: loop checks start afresh. */
  async newTask(): Promise<void> {
    await this.handle.ask("new_task");
  }

  /** Notes that the agent still has the results of these calls of earlier attempts. */
  async remember(callIds: Iterable<string>): Promise<void> {
    expect("a list", { callIds });
    await this.handle.ask("remember", { call_ids: [...callIds] });
  }

  /** Which results the agent has now. Save it with the agent's state, and open from it. */
  checkpoint(): Promise<string> {
    return this.handle.ask("checkpoint");
  }

  /** Its labels, from this attempt and earlier ones. */
  get labels(): Record<string, string> {
    return this.handle.askNow("labels");
  }

  /** The latest 100 things that people told this attempt, as the model should read them. */
  get messages(): string[] {
    return [...this.#messages];
  }

  /** The latest 100 alarms of this attempt, oldest first. */
  get alarms(): Alarm[] {
    return [...this.#alarms];
  }

  /** The alarm that says to hand back to a person, until there is progress or one speaks. */
  stopped(): Promise<Alarm | null> {
    return this.handle.ask("stopped");
  }

  /** The order by which a person has paused or stopped it, while that is in force. */
  async halted(): Promise<Order | null> {
    const order = await this.handle.ask("halted");
    return order && orderOf(order);
  }

  /** Every effect of every attempt, oldest first. */
  async effects(): Promise<Effect[]> {
    return (await this.handle.ask("effects")).map(camelCased);
  }

  /** Every review of every attempt, open or not, oldest first. */
  async reviews(): Promise<Review[]> {
    return (await this.handle.ask("reviews")).map(reviewOf);
  }

  /** Every event of every attempt, oldest first. */
  async history(): Promise<LedgerEvent[]> {
    return (await this.handle.ask("history")).map(eventOf);
  }

  /** Calls `own`, even if the same function has been declared again since. @internal */
  callTool(own: Tool | undefined, call: Call, signal?: AbortSignal): Promise<Reply> {
    return this.track(this.#callTool(own, call, signal));
  }

  /** Has `close` wait for a call. @internal */
  track(reply: Promise<Reply>): Promise<Reply> {
    const forget = () => this.#inFlight.delete(reply);
    this.#inFlight.add(reply);
    return reply.finally(forget);
  }

  /** Passes a call through the middleware and every check. @internal */
  supervise(call: Call, route: Route): Promise<Reply> {
    return deliver(this, call, { ...route, signal: this.#signalFor(route.signal) });
  }

  /** @internal */
  async reconcile(signal?: AbortSignal): Promise<void> {
    if (this.supervisor.tools.reconciles)
      await new Flow(this, signal).drain(() => this.handle.ask("begin_reconciliation"));
  }

  /** @internal */
  raised(alarm: Alarm | null): Alarm | null {
    if (!alarm || alarm.ongoing) return alarm;
    if (this.#alarms.push(alarm) > KEPT) this.#alarms.shift();
    this.supervisor.announce(alarm, this);
    return alarm;
  }

  /** The other run whose effect a hook is to settle. It is open until the permit is finished. @internal */
  visiting(id: string, permit: wire.PermitHandle): Run<Supervisor> {
    return new Run(this.supervisor, id, permit.askNow("run"));
  }

  /** @internal */
  heard(messages: readonly string[]): void {
    for (const message of messages) {
      if (this.#messages.push(message) > KEPT) this.#messages.shift();
    }
  }

  async #callTool(own: Tool | undefined, call: Call, signal?: AbortSignal): Promise<Reply> {
    const prepared = await own?.prepare(call.arguments);
    const runner: Runner = ({ context }) =>
      own?.name === context.tool
        ? own.job(context, prepared)
        : this.supervisor.tools.get(context.tool).job(context);
    if (!prepared) return this.supervise(call, { runner, signal });
    const stored = { ...call, arguments: prepared.stored };
    const received = own?.options.schema && meaningOf(prepared.live, prepared.stored);
    return this.supervise(stored, { runner, signal, wired: wireCall(stored, received) });
  }

  /** With their defaults, as they will be made. */
  #completed(calls: readonly Call[]): Promise<Call[]> {
    expect("a list", { calls });
    const completed = Array.from(calls, async (call, place) => {
      expect("an object", { [`calls[${place}]`]: call });
      const prepared = await this.supervisor.tools.find(call.tool)?.prepare(call.arguments);
      return { ...call, arguments: prepared?.stored ?? call.arguments };
    });
    return Promise.all(completed);
  }

  /** A call from inside a tool is given up with that tool. */
  #signalFor(given?: AbortSignal): AbortSignal | undefined {
    if (given !== undefined) expect("an AbortSignal", { signal: given });
    return anyOf(given, this.#signal, runningIn(this)?.context.signal);
  }
}

async function take(
  supervisor: RunOwner,
  id: string,
  options: RunOptions,
): Promise<wire.RunHandle> {
  const parameters = {
    id,
    goal: options.goal,
    labels: options.labels,
    checkpoint: options.checkpoint,
  };
  let busy: unknown;
  options.signal?.throwIfAborted();
  for await (const _ of tries(options.waitForLeaseMs ?? 0, anyOf(options.signal))) {
    try {
      return await (await supervisor.tools.connect()).ask("open", parameters);
    } catch (error) {
      if (!(error instanceof RunBusy)) throw error;
      busy = error;
    }
  }
  throw busy;
}
