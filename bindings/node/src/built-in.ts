/** The middleware that comes with Leeway. */

import { LeewayError } from "./errors.js";
import { failureOf } from "./flow.js";
import type * as wire from "./generated/wire.js";
import { builtIn } from "./middleware.js";
import { checkKeys, expect, seconds } from "./settings.js";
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
  const { retries, onlyIf } = options;
  expect("a function", { onlyIf });
  const rule = root.askNow("retry", {
    retries,
    first_delay: seconds("firstDelayMs", options.firstDelayMs),
    longest_delay: seconds("longestDelayMs", options.longestDelayMs),
  });
  const retrying =
    (kindOf: (error: unknown) => wire.FailureKind) =>
    async <R extends ToolRequest | ModelRequest>(
      request: R,
      handler: (request: R) => Promise<unknown>,
    ) => {
      for (let retried = 0; ; retried++) {
        try {
          return await handler(request);
        } catch (error) {
          const secs = rule.askNow("delay", { failure: kindOf(error), retried });
          if (secs === null || onlyIf?.(error) === false) throw error;
          await sleep(secs * 1000, request.signal);
        }
      }
    };
  return builtIn<Run>({
    wrapToolCall: retrying((error) => failureOf(error)?.failure ?? "final"),
    wrapModelCall: retrying((error) => (error instanceof LeewayError ? "final" : "model")),
  });
}

/** Refuses calls past a number in each attempt: to any tool, to one `tool`, or to the `model`. */
export function callLimit(limit: number, of: { tool?: string; model?: boolean } = {}): Middleware {
  checkKeys("`callLimit`", of, ["tool", "model"]);
  const rule = root.askNow("call_limit", { limit, tool: of.tool, model: of.model ?? false });
  const admit = (run: Run, tool?: string) => rule.ask("admit", { run: run.handle, tool });
  return builtIn<Run>({
    wrapToolCall: (request, handler) =>
      admit(request.run, request.tool).then(() => handler(request)),
    wrapModelCall: (request, handler) => admit(request.run).then(() => handler(request)),
  });
}
