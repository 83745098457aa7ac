/** Which run, and which call, the code at hand belongs to. */

import { AsyncLocalStorage } from "node:async_hooks";
import type { CallContext } from "./call.js";
import type * as wire from "./generated/wire.js";

export interface Scope {
  run: object;
  running?: Running;
}

/** A call that is being carried out. */
export interface Running {
  context: CallContext;
  permit: wire.PermitHandle;
  /** Whether a call that gives no result to store leaves a doubt. */
  isGuarded: boolean;
  /** A framework is yet to call the supervised function, which must then simply run. */
  isForAFramework?: boolean;
  /** What that function threw, in case the framework turns it into a result. */
  thrown?: { error: unknown };
}

/** Innermost first. */
const scopes = new AsyncLocalStorage<readonly Scope[]>();

export function within<T>(scope: Scope, work: () => T): T {
  return scopes.run([scope, ...(scopes.getStore() ?? [])], work);
}

export function innermost(matches: (scope: Scope) => boolean): Scope | undefined {
  return scopes.getStore()?.find(matches);
}

/** The call of `run` that the code at hand is inside. */
export function runningIn(run: object): Running | undefined {
  return innermost((scope) => scope.run === run && scope.running !== undefined)?.running;
}
