/** A call, what its tool is told, and what comes back. */

import { InvalidCall, messageOf } from "./errors.js";
import type { Alarm } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import { asText, Encoded, encodeArguments, encoded, isRecord, type Json } from "./json.js";

/** An agent's request to run a tool. */
export interface Call {
  tool: string;
  arguments: Record<string, unknown>;
  /** The id that the model gave it. With the same id and arguments, it is the same effect. */
  id?: string | undefined;
}

export interface CallOptions {
  /** The id that the model gave the call. */
  id?: string | undefined;
  /** Gives the call up. If its tool has started, the outcome is unknown. */
  signal?: AbortSignal | undefined;
}

/** What a running tool, or one of its hooks, was asked to do. */
export interface CallContext<Run = unknown> {
  readonly run: Run;
  readonly tool: string;
  /** As they are stored. They are a person's after an edit, and the recorded ones in recovery. */
  readonly arguments: Record<string, Json>;
  /** The same each time that this effect is tried, to pass on. A read-only call has none. */
  readonly idempotencyKey: string | null;
  /** For a `compensate` hook, what the tool returned, if it is known to have returned. */
  readonly result: Json;
  /** Aborts when the call times out, or is given up. */
  readonly signal: AbortSignal;
}

/** What the model is told beside a result. @internal */
export type Notes = wire.Notes;

/** A call's result, with what the model is to be told beside it. */
export class Reply {
  readonly result: unknown;
  readonly source: wire.Reply["source"];
  /** @internal */
  readonly notes: Notes;

  /** @internal */
  constructor(result: unknown, source: Reply["source"], notes?: Notes) {
    this.result = result;
    this.source = source;
    this.notes = notes ?? {
      alarm: null,
      edited: null,
      messages: [],
      first_run: null,
      before: "",
      after: "",
    };
  }

  get alarm(): Alarm | null {
    return this.notes.alarm;
  }

  /** What ran instead, if a person edited the call. */
  get edited(): Call | null {
    const { edited } = this.notes;
    return edited && { tool: edited.name, arguments: edited.args };
  }

  /** The run that had made the call, if this is the result that another run got. */
  get firstRun(): string | null {
    return this.notes.first_run;
  }

  /** What people have told the agent since its last result. */
  get messages(): readonly string[] {
    return this.notes.messages;
  }

  /** The result and its notes, as the model should read them. */
  get text(): string {
    return this.notes.before + asText(this.result) + this.notes.after;
  }
}

/** @internal */
export function invalidCall(tool: string, why: string, cause?: unknown): InvalidCall {
  return new InvalidCall(`\`${tool}\` was not run: ${why}`, cause ? { cause } : {});
}

/** `received` is the JSON of what a schema makes of the arguments. @internal */
export function wireCall({ tool, arguments: values, id }: Call, received?: string): wire.GivenCall {
  if (!isRecord(values)) throw invalidCall(tool, "its arguments must be a JSON object");
  try {
    return {
      tool: encoded(tool),
      arguments: new Encoded(encodeArguments(values)),
      id: encoded(id),
      received: received ? { values: new Encoded(received), masked: false } : null,
    };
  } catch (error) {
    throw invalidCall(tool, `its arguments cannot be stored: ${messageOf(error)}`, error);
  }
}
