/**
 * Middleware: code around each tool call and model call.
 *
 * The journal sits inside all of it. However often a handler is called for one request, the call is
 * one effect.
 */

import { type Call, Reply } from "./call.js";

interface Request<Run> {
  readonly run: Run;
  readonly signal: AbortSignal | undefined;
}

/** A tool call on its way in. To change it, hand on a copy. */
export interface ToolRequest<Run> extends Request<Run>, Readonly<Call> {}

/** A model call on its way out. */
export interface ModelRequest<Run> extends Request<Run> {
  /** Whatever was given to `Run.callModel`. */
  readonly body: unknown;
}

/** It may change a request, skip the handler, or call it several times. */
export interface Middleware<Run> {
  /** Returns the handler's reply, or a result of its own. */
  wrapToolCall?(
    request: ToolRequest<Run>,
    handler: (request: ToolRequest<Run>) => Promise<Reply>,
  ): unknown;
  /** Returns the model's reply. */
  wrapModelCall?(
    request: ModelRequest<Run>,
    handler: (request: ModelRequest<Run>) => Promise<unknown>,
  ): unknown;
}

const builtIns = new WeakSet<object>();

/** @internal */
export function builtIn<Run>(layer: Middleware<Run>): Middleware<Run> {
  builtIns.add(layer);
  return layer;
}

/** Whether it is the user's own, and so may change a call. @internal */
export function isOwn(layer: object): boolean {
  return !builtIns.has(layer);
}

/** @internal */
export function aroundTool<Run>(
  layers: readonly Middleware<Run>[],
  innermost: (request: ToolRequest<Run>) => Promise<Reply>,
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
export function aroundModel<Run>(
  layers: readonly Middleware<Run>[],
  innermost: (request: ModelRequest<Run>) => Promise<unknown>,
): typeof innermost {
  return layers.reduceRight<typeof innermost>(
    (handler, layer) => async (request) =>
      layer.wrapModelCall ? layer.wrapModelCall(request, handler) : handler(request),
    innermost,
  );
}
