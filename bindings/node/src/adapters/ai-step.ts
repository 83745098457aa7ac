/**
 * One reply of the model, pieced together. The SDK shows a tool the messages before the reply, asks
 * `needsApproval` of each call as it arrives, and only then runs them.
 *
 * Version 6 shows a tool the messages that `prepareStep` was given. Version 7 shows it a copy of
 * those that `prepareStep` returned, and starts the next step from them too.
 */

import type { ModelMessage } from "ai";
import type { Call } from "../index.js";
import type { Message, Turn } from "../kit.js";
import { answersIn, callsOf, resultsIn, summaryOf, textOf } from "./ai-messages.js";

/** The SDK hands one array to all the tools that it calls in a step. */
const steps = new WeakMap<ModelMessage[], Step>();

/** Marks the last message that was sent. A symbol survives `{ ...message }`, and JSON leaves it out. */
const STEP = Symbol("step");
type Marked = ModelMessage & { [STEP]?: Step };

/** The context of a step that `prepareStep` has not seen. */
export const UNSEEN = Symbol("unseen");

export class Step {
  thought = "";
  readonly calls: Call[] = [];
  /** If it is resumed after an approval, those of its calls that were answered before. */
  answered: string[] = [];
  /** Whether it answers the user's role. A person's words there may change what needs approval. */
  readonly answersAnInput: boolean;
  /** What the run's labels are worked out from. Version 7 shows it to no tool. */
  context: unknown = UNSEEN;
  /** The conversation before the reply, with nothing pruned or added. */
  readonly messages: ModelMessage[];
  readonly #earlier: Message[];
  #sent: ModelMessage[] = [];

  constructor(earlier: ModelMessage[]) {
    this.messages = earlier;
    this.#earlier = summaryOf(earlier);
    this.answersAnInput = earlier.findLast((it) => it.role !== "system")?.role === "user";
  }

  /** The reply to the messages that `prepareStep` is given. */
  static begin(messages: Marked[], context: unknown): Step {
    const previous = messages.findLast((it) => it[STEP])?.[STEP];
    const step = new Step(previous ? previous.#restored(messages) : messages);
    steps.set(messages, step);
    return Object.assign(step, { context });
  }

  /** The reply to the messages that a tool is shown. */
  static after(messages: Marked[]): Step {
    const latest = messages.findLast((it) => it[STEP] || it.role === "assistant");
    const step = steps.get(messages) ?? latest?.[STEP] ?? new Step(messages);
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

  /** `prompt`, marked as what the model is sent in this step. */
  send(prompt: ModelMessage[]): ModelMessage[] {
    const marked = prompt.slice(-1).map((last): Marked => ({ ...last, [STEP]: this }));
    this.#sent = [...prompt.slice(0, -1), ...marked];
    return [...this.#sent];
  }

  /** Notes a call of the reply, unless it is known already. */
  add(call: Call): void {
    const isSame = (it: Call) => it.id === call.id && it.arguments === call.arguments;
    if (!this.calls.some(isSame)) this.calls.push(call);
  }

  /** With all of its calls, or only the first few. */
  turn(calls?: number): Turn {
    return { earlier: this.#earlier, thought: this.thought, calls: this.calls.slice(0, calls) };
  }

  /** Undoes this step's pruning and stand-ins, unless the user has changed the messages since. */
  #restored(later: ModelMessage[]): ModelMessage[] {
    if (this.#sent.some((message, place) => message !== later[place])) return later;
    return [...this.messages, ...later.slice(this.#sent.length)];
  }
}
