/** Why a call did not run, or something else was not done. */

import { type Alarm, type Order, type Review, SPELLINGS } from "./generated/public.js";
import type * as wire from "./generated/wire.js";
import type { Json } from "./json.js";
import { camelCased, orderOf, reviewOf } from "./records.js";

/** The base of Leeway's errors. The message is fit to give to the model. */
export class LeewayError extends Error {
  /** A name for the cause that is the same in every language and version. */
  readonly code: string = "error";

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    Object.defineProperty(this, "name", { value: new.target.name, configurable: true });
  }
}

/** The call did not run, and the agent can carry on some other way. */
export class Refused extends LeewayError {
  /** The alarm that the call raised, if it did. */
  declare readonly alarm?: Alarm;
}

/** The call would only go on with a loop. */
export class LoopBlocked extends Refused {
  declare readonly alarm: Alarm;
}

/** A person must answer first. Make the call again once they have. */
export class NeedsReview extends Refused {
  declare readonly review: Review;
}

/** A person refused the call. */
export class Rejected extends Refused {}

/** The same irreversible call was already made, and no person has spoken since. */
export class Duplicate extends Refused {
  /** What the first call returned. */
  declare readonly result: Json;
}

/** The call's key names a recorded effect, and its other arguments differ. */
export class Conflict extends Refused {
  /** That effect's arguments. */
  declare readonly recorded: Record<string, Json>;
}

/** Another run has the call's key, and there is no result to give. */
export class KeyHeld extends Refused {
  /** Its id, for `Supervisor.releaseKey`. */
  declare readonly key: string;
  /** Whether the operation was done, in a run that is erased. If not, its outcome is yet to come. */
  declare readonly isDone: boolean;
}

/** A rule denies the call, or it would pass a limit. */
export class Denied extends Refused {
  /** The name of the rule or the limit. */
  declare readonly rule: string;
}

/** A person has paused the run. Make the call again once they resume it. */
export class Paused extends Refused {
  declare readonly order: Order;
}

/** A person has stopped the run, so the agent should end its work. */
export class Stopped extends Refused {
  declare readonly order: Order;
}

/** A `callLimit` is used up. */
export class CallLimitReached extends Refused {}

/** The call names no tool, or its arguments do not fit it or cannot be journalled. */
export class InvalidCall extends Refused {
  override readonly code: string = "invalid_arguments";
}

/** Another worker has the run. */
export class RunBusy extends LeewayError {}

/** No run is open here: none was, it was closed, or another worker has taken it over. */
export class RunClosed extends LeewayError {
  override readonly code: string = "run_closed";
}

/** The run was erased, so its id cannot be used again. */
export class RunErased extends LeewayError {}

/** A setting, a declaration or an id is wrong. */
export class InvalidSetting extends LeewayError {
  override readonly code: string = "invalid_setting";
}

/** A decision does not fit its review, or somebody else was first. Nothing changed. */
export class DecisionError extends LeewayError {}

/** The store failed. No write runs until it works again. */
export class StoreError extends LeewayError {}

/** An audit export is broken. The message names the first fault. */
export class AuditError extends LeewayError {}

/** A tool overran its timeout, so its outcome is unknown. */
export class ToolTimeout extends LeewayError {
  override readonly code: string = "tool_failed";
}

/** Throw this from a tool that is sure it changed nothing. The call may then be made again. */
export class NotApplied extends Error {
  override readonly name = "NotApplied";
}

const CLASSES: Record<string, typeof LeewayError> = {
  AuditError,
  CallLimitReached,
  Conflict,
  DecisionError,
  Denied,
  Duplicate,
  InvalidCall,
  InvalidSetting,
  KeyHeld,
  LoopBlocked,
  NeedsReview,
  Paused,
  Refused,
  Rejected,
  RunBusy,
  RunClosed,
  RunErased,
  Stopped,
  StoreError,
};

/** @internal */
export function errorOf({
  class: name,
  message,
  review,
  order,
  ...details
}: wire.Fault): LeewayError {
  const error = new (CLASSES[name] ?? LeewayError)(
    name === "InvalidSetting" ? respelled(message) : message,
  );
  return Object.assign(
    error,
    camelCased(details),
    review && { review: reviewOf(review) },
    order && { order: orderOf(order) },
  );
}

/** Rust names a setting as `leeway.toml` does. @internal */
export function respelled(message: string): string {
  const named = message.replace(/(?<=[`.])\w+(?=[`.[])/g, (name) => SPELLINGS.get(name) ?? name);
  const hasSeconds = /Ms` must be (from )?\d/.test(named);
  return hasSeconds ? named.replace(/(?<= )\d[\d.]*/g, (it) => `${Number(it) * 1000}`) : named;
}

/** @internal */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a failure that must not cost the caller a call, or its result. @internal */
export function warn(message: string): void {
  process.emitWarning(message, "LeewayWarning");
}
