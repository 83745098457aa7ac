/** A framework's transcript, as Leeway reads it. */

import type { Call } from "../call.js";
import type * as wire from "../generated/wire.js";

/** What `fromUser`, `fromModel` and `fromTool` give. */
export type Message = wire.GivenMessage;

/** A reply of the model whose calls are about to be made, and what came before it. */
export interface Turn {
  earlier: readonly Message[];
  thought: string;
  /** If the reply is streamed, the first of them will do until all have come. */
  calls: readonly Call[];
}

/** A message in the user's role. Give its `author` if the framework knows that it is no person. */
export function fromUser(
  content: string | readonly { type: string; text?: unknown }[],
  known: { name?: string | undefined; author?: "runtime" | "tool" | undefined } = {},
): Message {
  const parts = typeof content === "string" ? [content] : content.map((part) => part.text);
  const texts = parts.filter((part) => typeof part === "string");
  return { user: { text: texts.join("\n"), attachments: parts.length - texts.length, ...known } };
}

/** A reply of the model. */
export function fromModel(text: string, hasCalls: boolean): Message {
  // The text tells who answers it only if it may have calls written in it.
  return { model: { text: hasCalls ? "" : text, has_calls: hasCalls } };
}

/** The result of a call. Give its `text`, which shows whether it only stands in for one. */
export function fromTool(callId: string, text?: string | number): Message {
  // `ids.map(fromTool)` gives an index here.
  return typeof text === "string"
    ? { result: { call_id: callId, text: text.slice(0, 40) } }
    : { tool: callId };
}
