/** What an operator can do to runs: pause, stop, tell and erase them, and release their keys. */

import type { Effect, Order } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { type Author, Ledgers, wireAuthor } from "./ledgers.js";
import { camelCased, orderOf } from "./records.js";

/** One run by its id, the runs with one label, or all runs. */
export type Runs = string | { label: Readonly<Record<string, string>> } | { all: true };

/** An order holds from the next call of its runs, in every process on the store. */
export abstract class Control extends Ledgers {
  /** Has their calls throw `Paused`, or wait, until they are resumed. */
  async pause(runs: Runs, author?: Author): Promise<Order> {
    return orderOf(await this.tools.ask("pause", wireOrder(runs, author)));
  }

  /** Has their calls throw `Stopped`. A tool that has started runs to its end. */
  async stop(runs: Runs, author?: Author): Promise<Order> {
    return orderOf(await this.tools.ask("stop", wireOrder(runs, author)));
  }

  /** Lifts the pauses and stops that were given for just these runs, and gives them. */
  async resume(runs: Runs, author?: Author): Promise<Order[]> {
    return (await this.tools.ask("resume", wireOrder(runs, author))).map(orderOf);
  }

  /** Has each of them read `text` once, beside its next result. */
  async tell(runs: Runs, text: string, author?: Author): Promise<Order> {
    return orderOf(await this.tools.ask("tell", { ...wireOrder(runs, author), text }));
  }

  /** The orders that are in force. */
  async orders(): Promise<Order[]> {
    return (await this.tools.ask("orders", {})).map(orderOf);
  }

  /** Lifts any one order, such as a message. */
  async withdraw(order: Order | number, author?: Author): Promise<void> {
    const number = typeof order === "object" ? order?.number : order;
    await this.tools.ask("withdraw", { order: number, ...wireAuthor(author) });
  }

  /**
   * Removes the content of a run, or of the runs with a label, for good, and gives their ids.
   *
   * Their keys across runs still hold. A run that a worker holds, or that has an unknown outcome, is
   * left as it is, and throws an error once the others are erased.
   */
  async erase(runs: Exclude<Runs, { all: true }>, author?: Author): Promise<string[]> {
    return this.tools.ask("erase", wireOrder(runs, author));
  }

  /** The effects of a run that hold a key across runs, by the key's id. */
  async keysOf(run: string): Promise<Record<string, Effect>> {
    const held = await this.tools.ask("keys_of", { run });
    return Object.fromEntries(held.map(({ key, effect }) => [key, camelCased(effect)]));
  }

  /**
   * Allows an operation once more, by the id that `keyId`, `keysOf` or `KeyHeld` gives. While its
   * outcome is unknown this throws `NeedsReview`: resolve that review first.
   */
  async releaseKey(key: string, author?: Author): Promise<void> {
    await this.tools.ask("release_key", { key, ...wireAuthor(author) });
  }
}

function wireOrder(runs: Runs, author: Author | undefined) {
  const given: wire.GivenRuns = typeof runs === "string" ? { run: runs } : (runs ?? {});
  return { runs: given, ...wireAuthor(author) };
}
