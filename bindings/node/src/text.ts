/** Transcripts and templates. */

import type { JsonSchema } from "./schema.js";
import { root } from "./wire.js";

/**
 * Masks old tool output in a list of messages, or a request body, of OpenAI or Anthropic.
 *
 * It gives a copy. Nothing else is touched, so that may still be over `maxTokens`.
 */
export function pruneContext<T extends object>(transcript: T, maxTokens: number): Promise<T> {
  return root.ask("prune", { transcript, max_tokens: maxTokens });
}

/** The JSON Schema of the values that a Mustache template reads. */
export function mustacheSchema(template: string): JsonSchema {
  return root.askNow("mustache_schema", { template });
}
