/** What a call has to say besides its result. */

import { Reply } from "../call.js";
import { LeewayError, Refused, ToolTimeout } from "../errors.js";
import { failureOf } from "../flow.js";
import type { Alarm } from "../generated/public.js";

/** What the model is told around a result or an error. */
export interface Notes {
  alarm: Alarm | null;
  before: string;
  after: string;
}

/** The notes on what `Held.call` gave or threw. */
export function notesOn(outcome: unknown): Notes {
  if (outcome instanceof Reply) return outcome.notes;
  const alarm = outcome instanceof Refused ? (outcome.alarm ?? null) : null;
  return failureOf(outcome)?.notes ?? { alarm, before: "", after: "" };
}

/** A list of content parts, between the notes. */
export function partsWithNotes<Part>(parts: Part[], { before, after }: Notes) {
  const note = (text: string) => (text ? [{ type: "text" as const, text: text.trim() }] : []);
  return [...note(before), ...parts, ...note(after)];
}

/** Whether the run, its settings or its store have failed, which no other call would get round. */
export function isFatal(error: unknown): boolean {
  const isOfOneCall = error instanceof Refused || error instanceof ToolTimeout;
  return error instanceof LeewayError && !isOfOneCall;
}
