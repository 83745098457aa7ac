/**
 * One reply of the model, pieced together. The SDK shows a tool the messages before the reply, asks
 * `needsApproval` of each call as it arrives, and only then runs them.
 */

import type { ModelMessage } from "ai";
import type { Call } from "../index.js";
import type { Message, Turn } from "../kit.js";
import { answersIn, callsOf, resultsIn, summaryOf, textOf } from "./ai-messages.js";

/** The SDK hands one array to all that it calls in a step. */
const steps = new WeakMap<ModelMessage[], Step>();

export class Step {
  thought = "";
  readonly calls: Call[] = [];
  /** If it is resumed after an approval, those of its calls that were answered before. */
  answered: string[] = [];
  /** Whether it answers the user's role. A person's words there may change what needs approval. */
  readonly answersAnInput: boolean;
  readonly #earlier: Message[];

  constructor(earlier: ModelMessage[]) {
    this.#earlier = summaryOf(earlier);
    this.answersAnInput = earlier.findLast((it) => it.role !== "system")?.role === "user";
  }

  /** The reply to `messages`. */
  static after(messages: ModelMessage[]): Step {
    const step = steps.get(messages) ?? new Step(messages);
    steps.set(messages, step);
    return step;
  }

  /** The reply that made the call `id`, if the SDK is making that call because it was approved. */
  static resumed(messages: ModelMessage[], id: string, isSupervised: (call: Call) => boolean) {
    if (!answersIn(messages).get(id)?.approved) return undefined;
    const place = messages.findLastIndex((it) => callsOf(it).some((call) => call.id === id));
    const reply = messages[place];
    const answered = resultsIn(messages.slice(place));
    if (!reply || answered.includes(id)) return undefined;
    const step = new Step(messages.slice(0, place));
    step.calls.push(...callsOf(reply).filter(isSupervised));
    return Object.assign(step, { thought: textOf(reply), answered });
  }

  /** With all of its calls, or only the first few. */
  turn(calls?: number): Turn {
    return { earlier: this.#earlier, thought: this.thought, calls: this.calls.slice(0, calls) };
  }
}
