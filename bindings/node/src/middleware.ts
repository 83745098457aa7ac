/**
 * Middleware: code around each tool call and model call.
 *
 * The journal sits inside all of it. However often a handler is called for one request, the call is
 * one effect.
 */

import { type Call, Reply } from "./call.js";
import { InvalidSetting, LeewayError } from "./errors.js";
import { failureOf } from "./flow.js";
import type { Run } from "./run.js";
import { checkKeys, seconds } from "./settings.js";
import { sleep } from "./waiting.js";
import { root } from "./wire.js";

interface Request {
  readonly run: Run;
  readonly signal: AbortSignal | undefined;
}

/** A tool call on its way in. To change it, hand on a copy. */
export interface ToolRequest extends Request, Readonly<Call> {}

/** A model call on its way out. */
export interface ModelRequest extends Request {
  /** Whatever was given to `Run.callModel`. */
  readonly body: unknown;
}

/** It may change a request, skip the handler, or call it several times. */
export interface Middleware {
  /** Returns the handler's reply, or a result of its own. */
  wrapToolCall?(request: ToolRequest, handler: (request: ToolRequest) => Promise<Reply>): unknown;
  /** Returns the model's reply. */
  wrapModelCall?(
    request: ModelRequest,
    handler: (request: ModelRequest) => Promise<unknown>,
  ): unknown;
}

export interface RetryOptions {
  /** 2 by default. */
  retries?: number;
  /** 1,000 by default. */
  firstDelayMs?: number;
  /** 60,000 by default. */
  longestDelayMs?: number;
  onlyIf?: (error: unknown) => boolean;
}

/**
 * Tries a failed tool call or model call again, with exponential backoff and jitter.
 *
 * A retry passes through the journal like any call, so one whose first try may have worked is
 * reconciled, compensated or put to a person. A refusal is never retried.
 */
export function retry(options: RetryOptions = {}): Middleware {
  checkKeys("`retry`", options, ["retries", "firstDelayMs", "longestDelayMs", "onlyIf"]);
  const { retries = 2, firstDelayMs = 1000, longestDelayMs = 60_000, onlyIf } = options;
  const policy = {
    retries,
    first_secs: seconds(firstDelayMs),
    longest_secs: seconds(longestDelayMs),
  };
  const delay = (retried: number) =>
    root.askNow<number | null>("retry_delay", { ...policy, retried });
  // So that a bad setting is refused here.
  delay(0);

  const retrying =
    (mayPass: (error: unknown) => boolean) =>
    async <R extends Request>(request: R, handler: (request: R) => Promise<unknown>) => {
      for (let retried = 0; ; retried++) {
        try {
          return await handler(request);
        } catch (error) {
          const secs = delay(retried);
          if (secs === null || !mayPass(error) || onlyIf?.(error) === false) throw error;
          await sleep(secs * 1000, request.signal);
        }
      }
    };
  return builtIn({
    wrapToolCall: retrying((error) => failureOf(error)?.may_be_retried === true),
    wrapModelCall: retrying((error) => !(error instanceof LeewayError)),
  });
}

/** Refuses calls past a number in each attempt: to any tool, to one `tool`, or to the `model`. */
export function callLimit(limit: number, of: { tool?: string; model?: boolean } = {}): Middleware {
  checkKeys("`callLimit`", of, ["tool", "model"]);
  if (of.tool && of.model) {
    throw new InvalidSetting("a call limit is for a tool or for the model, and not for both");
  }
  const operation = of.model ? "model_call_limit" : "tool_call_limit";
  const handle = root.makeNow(operation, { limit, tool: of.tool });
  const admit = (run: Run, tool?: string) =>
    handle.send("admit", { tool }, { peers: [run.handle] });
  return builtIn({
    wrapToolCall: (request, handler) =>
      admit(request.run, request.tool).then(() => handler(request)),
    wrapModelCall: (request, handler) => admit(request.run).then(() => handler(request)),
  });
}

const builtIns = new WeakSet<Middleware>();

function builtIn(layer: Middleware): Middleware {
  builtIns.add(layer);
  return layer;
}

/** Whether it is the user's own, and so may change a call. @internal */
export function isOwn(layer: Middleware): boolean {
  return !builtIns.has(layer);
}

/** @internal */
export function aroundTool(
  layers: readonly Middleware[],
  innermost: (request: ToolRequest) => Promise<Reply>,
): typeof innermost {
  return layers.reduceRight<typeof innermost>(
    (handler, layer) => async (request) => {
      if (!layer.wrapToolCall) return handler(request);
      const result = await layer.wrapToolCall(request, handler);
      return result instanceof Reply ? result : new Reply(result, "middleware");
    },
    innermost,
  );
}

/** @internal */
export function aroundModel(
  layers: readonly Middleware[],
  innermost: (request: ModelRequest) => Promise<unknown>,
): typeof innermost {
  return layers.reduceRight<typeof innermost>(
    (handler, layer) => async (request) =>
      layer.wrapModelCall ? layer.wrapModelCall(request, handler) : handler(request),
    innermost,
  );
}
