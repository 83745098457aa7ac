/** A supervisor, as a framework's adapter uses it. */

import * as runs from "../base-run.js";
import { InvalidSetting } from "../errors.js";
import type { Alarm } from "../generated/public.js";
import type * as wire from "../generated/wire.js";
import { isTable } from "../json.js";
import { runningIn } from "../scope.js";
import type { Run, Supervisor } from "../supervisor.js";
import type { Offer } from "../tool.js";
import { Held } from "./held.js";
import { byCallId, type Entry, lacksAResult, type Resumption, wireEntry } from "./history.js";
import type { Turn } from "./turn.js";

/** A run's labels, or a function that works them out from the framework's own context. */
export type Labels<Context = never> =
  Record<string, string> | ((context: Context) => Record<string, string> | undefined);

export interface AdapterOptions {
  labels?: Labels | undefined;
}

export interface HoldOptions {
  /** What a function for the labels is given. */
  context?: unknown;
  turn?: Turn | undefined;
  /**
   * For a graph that runs a node again, and answers its interrupts by order. It gives the answer to
   * a request, or throws to suspend the node. It gives nothing if the graph cannot be interrupted.
   */
  interrupt?: ((request: object) => unknown) | undefined;
}

/** What an adapter asks of a supervisor. All that are made for one supervisor share their runs. */
export class Adapter {
  readonly supervisor: Supervisor;
  readonly #labels: Labels | undefined;
  #handle: wire.AdaptersHandle | undefined;

  constructor(supervisor: Supervisor, { labels }: AdapterOptions = {}) {
    if (!(labels === undefined || typeof labels === "function" || isTable(labels))) {
      throw new InvalidSetting("`labels` must be an object, or a function that gives one");
    }
    this.supervisor = supervisor;
    this.#labels = labels;
  }

  /** Takes in a framework's tools. Only new ones are described, and a declaration wins. */
  offer<T>(tools: [string, T][], describe: (tool: T) => Promise<Offer>): Promise<void> {
    return this.supervisor.tools.adopt(tools, describe);
  }

  /** Whether it was offered or declared. */
  knows(tool: string): boolean {
    return this.supervisor.tools.find(tool) !== undefined;
  }

  /** Throws if a declaration or a setting counts on one of these tools being supervised. */
  async cannotSupervise(tools: string[], why: string): Promise<void> {
    if (tools.length > 0) (await this.#connect()).askNow("cannot_supervise", { tools, why });
  }

  /** Calls `work` in the run that the user has opened, or else in `id`, which rests afterwards. */
  async hold<T>(id: string, options: HoldOptions, work: (held: Held) => Promise<T>): Promise<T> {
    const adapters = await this.#connect();
    const turn = options.turn && (await this.#wireTurn(options.turn));
    const labels = this.#labelsFor(options.context);
    const follow = async (run: Run) => {
      if (Object.keys(labels).length > 0) await adapters.ask("label", { run: run.handle, labels });
      let alarm: Alarm | null = null;
      // An agent that works inside a tool has a transcript of its own.
      if (turn && !runningIn(run)) {
        alarm = await adapters.ask("follow", { run: run.handle, turn });
      }
      return work(new Held(run, adapters, run.raised(alarm), options.interrupt));
    };
    const open = this.supervisor.currentRun;
    if (open) return follow(open);
    const handle = await adapters.ask("hold", { id, turn });
    const run = new runs.Run(this.supervisor, id, handle);
    try {
      await run.reconcile();
      return await run.enter(() => follow(run));
    } finally {
      // Once the run rests, a person is asked about whatever is still unknown.
      await run.reconcile().catch(() => {});
      await adapters.ask("release", { run: handle });
    }
  }

  /** Ends the attempt of the run called `id`, if it was held and now rests. */
  async close(id: string): Promise<void> {
    await (await this.#connect()).ask("close", { id });
  }

  /** Throws `Paused` or `Stopped` if a person has said that the run may take no turn. */
  async beforeModel(id: string, { context }: Pick<HoldOptions, "context"> = {}): Promise<void> {
    const request = { id: this.#id(id), labels: this.#labelsFor(context) };
    await (await this.#connect()).ask("check_orders", request);
  }

  /** By id, words for each call that has no result, so that the conversation can go on. */
  async standIns(id: string, history: readonly Entry[]): Promise<Map<string, string>> {
    if (!lacksAResult(history)) return new Map();
    const request = { id: this.#id(id), history: history.map(wireEntry) };
    return byCallId(await (await this.#connect()).ask("stand_ins", request));
  }

  /**
   * How to carry on, unless nothing has been decided that the agent can act on.
   *
   * `stoppedFor` are reviews that the framework is known to have stopped for. `isInPlace` says that
   * it can only carry on where it stopped, so that there is no note and no call.
   */
  async resumption(
    id: string,
    history: readonly Entry[],
    { stoppedFor = [] as string[], isInPlace = false } = {},
  ): Promise<Resumption | null> {
    const found = await (await this.#connect()).ask("resumption", {
      id: this.#id(id),
      history: history.map(wireEntry),
      stopped_for: stoppedFor,
      is_in_place: isInPlace,
    });
    return found && { standIns: byCallId(found.stand_ins), note: found.note, calls: found.calls };
  }

  /** Calls `send(body)` through the supervisor's middleware, after `beforeModel`. */
  async callModel<Body, T>(
    id: string,
    body: Body,
    send: (body: Body) => T | PromiseLike<T>,
    options: Pick<HoldOptions, "context"> = {},
  ) {
    await this.beforeModel(id, options);
    if (this.supervisor.middleware.length === 0) return send(body);
    return this.hold(id, options, ({ run }) => run.callModel(body, send));
  }

  #id(own: string): string {
    return this.supervisor.currentRun?.id ?? own;
  }

  #labelsFor(context: unknown): Record<string, string> {
    const given = this.#labels;
    const labels = (typeof given === "function" ? given(context as never) : given) ?? {};
    if (isTable(labels)) return labels;
    throw new InvalidSetting("`labels` must give a plain object, and not a promise of one");
  }

  async #wireTurn({ earlier, thought, calls }: Turn): Promise<wire.GivenTurn> {
    return { earlier: [...earlier], thought, calls: await this.supervisor.tools.wireAll(calls) };
  }

  async #connect(): Promise<wire.AdaptersHandle> {
    this.#handle ??= (await this.supervisor.tools.connect()).askNow("adapters");
    return this.#handle;
  }
}
