/** Transcripts and templates. */

import type { JsonSchema } from "./schema.js";
import { exact, root } from "./wire.js";

/**
 * Masks old tool output in a list of messages, or a request body, of OpenAI or Anthropic.
 *
 * It gives a copy. Nothing else is touched, so that may still be over `maxTokens`.
 */
export async function pruneContext<T extends object>(transcript: T, maxTokens: number): Promise<T> {
  return root.ask("prune", {
    transcript: exact("transcript", transcript),
    max_tokens: maxTokens,
  }) as Promise<T>;
}

/** The JSON Schema of the values that a Mustache template reads. */
export function mustacheSchema(template: string): JsonSchema {
  return root.askNow("mustache_schema", { template }) as JsonSchema;
}
