/** A conversation's calls and results, to learn which calls wait and how to carry on. */

import { type Call, wireCall } from "../call.js";
import type * as wire from "../generated/wire.js";

/** How much of a result tells whether it only stands in for one. */
const OPENING = 512;

/** What the framework has recorded as a call's result. */
export interface Result {
  callId: string;
  text: string;
}

/** A call of the model, its result, or the text of a message in the user's role. */
export type Entry = Call | Result | string;

/** What to add to a conversation, in this order, before its agent runs again. */
export interface Resumption {
  /** By id, results for calls that the framework has stopped at. With none, it makes those calls. */
  standIns: Map<string, string>;
  /** News of calls that the conversation has gone past, as a message in the user's role. */
  note: string | null;
  /** Such calls to make again, as a reply of the model. */
  calls: (Call & { id: string })[];
}

/** @internal */
export function lacksAResult(history: readonly Entry[]): boolean {
  const bare = new Set<string | undefined>();
  for (const entry of history) {
    if (typeof entry === "string") continue;
    if ("callId" in entry) bare.delete(entry.callId);
    else if (bare.has(entry.id)) return true;
    else bare.add(entry.id);
  }
  return bare.size > 0;
}

/** @internal */
export function wireEntry(entry: Entry): wire.GivenHistoryEntry {
  if (typeof entry === "string") return { message: entry };
  if ("callId" in entry) {
    return { result: { call_id: entry.callId, text: entry.text.slice(0, OPENING) } };
  }
  try {
    return { call: wireCall(entry) };
  } catch {
    // It was never made, and needs a result all the same.
    return { call: wireCall({ ...entry, arguments: {} }) };
  }
}

/** @internal */
export function byCallId(standIns: wire.StandIn[]): Map<string, string> {
  return new Map(standIns.map((it) => [it.call_id, it.text]));
}
