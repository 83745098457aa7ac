/** A supervisor, as a framework's adapter uses it. */

import * as runs from "../base-run.js";
import type { Alarm } from "../generated/public.js";
import type * as wire from "../generated/wire.js";
import { runningIn } from "../scope.js";
import type { Run, Supervisor } from "../supervisor.js";
import type { Offer } from "../tool.js";
import { Held } from "./held.js";
import type { Turn } from "./turn.js";

export interface HoldOptions {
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
  #handle: wire.AdaptersHandle | undefined;

  constructor(supervisor: Supervisor) {
    this.supervisor = supervisor;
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
    const follow = async (run: Run) => {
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

  /** Calls `send(body)` through the supervisor's middleware. */
  async callModel<Body, T>(id: string, body: Body, send: (body: Body) => T | PromiseLike<T>) {
    if (this.supervisor.middleware.length === 0) return send(body);
    return this.hold(id, {}, ({ run }) => run.callModel(body, send));
  }

  async #wireTurn({ earlier, thought, calls }: Turn): Promise<wire.GivenTurn> {
    return { earlier: [...earlier], thought, calls: await this.supervisor.tools.wireAll(calls) };
  }

  async #connect(): Promise<wire.AdaptersHandle> {
    this.#handle ??= (await this.supervisor.tools.connect()).askNow("adapters");
    return this.#handle;
  }
}
