/** The middleware that comes with Leeway. */

import { InvalidSetting, LeewayError } from "./errors.js";
import { failureOf } from "./flow.js";
import { builtIn } from "./middleware.js";
import { checkKeys, seconds } from "./settings.js";
import type { Middleware, ModelRequest, Run, ToolRequest } from "./supervisor.js";
import { sleep } from "./waiting.js";
import { root } from "./wire.js";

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
    async <R extends ToolRequest | ModelRequest>(
      request: R,
      handler: (request: R) => Promise<unknown>,
    ) => {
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
  return builtIn<Run>({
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
  return builtIn<Run>({
    wrapToolCall: (request, handler) =>
      admit(request.run, request.tool).then(() => handler(request)),
    wrapModelCall: (request, handler) => admit(request.run).then(() => handler(request)),
  });
}
