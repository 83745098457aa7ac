/**
 * One reply of the model, pieced together. The SDK shows a tool the messages before the reply, asks
 * `needsApproval` of each call as it arrives, and only then runs them.
 */

import type { ModelMessage } from "ai";
import { type Message, turnOf } from "../bridge.js";
import { type Call, wireCalls } from "../call.js";
import type { Alarm } from "../records.js";
import type { Run } from "../run.js";
import { runningIn } from "../scope.js";
import { answersIn, callsOf, resultsIn, summaryOf, textOf } from "./ai-messages.js";

/** The SDK hands one array to all that it calls in a step. */
const turns = new WeakMap<ModelMessage[], Turn>();

export class Turn {
  thought = "";
  readonly calls: Call[] = [];
  /** What the reply itself raised. */
  alarm: Alarm | null = null;
  /** If it is resumed after an approval, those of its calls that were answered before. */
  answered: string[] = [];
  readonly #earlier: Message[];
  #completed: Promise<unknown> | undefined;

  constructor(earlier: ModelMessage[]) {
    this.#earlier = summaryOf(earlier);
  }

  /** The reply to `messages`. */
  static after(messages: ModelMessage[]): Turn {
    const turn = turns.get(messages) ?? new Turn(messages);
    turns.set(messages, turn);
    return turn;
  }

  /** The reply that made the call `id`, if the SDK is making that call because it was approved. */
  static resumed(messages: ModelMessage[], id: string, isSupervised: (call: Call) => boolean) {
    if (!answersIn(messages).get(id)?.approved) return undefined;
    const place = messages.findLastIndex((it) => callsOf(it).some((call) => call.id === id));
    const [reply, answered] = [messages[place], resultsIn(messages.slice(place))];
    if (!reply || answered.includes(id)) return undefined;
    const turn = new Turn(messages.slice(0, place));
    turn.calls.push(...callsOf(reply).filter(isSupervised));
    return Object.assign(turn, { thought: textOf(reply), answered });
  }

  /** Whether it answers the user's role. A person's words there may change what needs approval. */
  get answersAnInput(): boolean {
    return "input" in (this.#earlier.at(-1) ?? {});
  }

  /** Has all of its calls count as one turn, if `json` had only the first. */
  async complete(run: Run): Promise<void> {
    if (!this.answersAnInput || this.calls.length < 2 || runningIn(run)) return;
    this.#completed ??= run.handle.ask(
      "start_turn",
      `{"thought":"","calls":${wireCalls(this.calls)}}`,
    );
    await this.#completed;
  }

  /** One that answers the user's role is shown as soon as its first call arrives, and must not change. */
  get json(): string {
    return turnOf(
      this.#earlier,
      this.thought,
      this.calls.slice(0, this.answersAnInput ? 1 : undefined),
    );
  }
}
