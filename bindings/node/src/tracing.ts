/** Spans in the program's own OpenTelemetry trace. Rust says what each holds. */

import type * as otel from "@opentelemetry/api";
import type { Call, Reply } from "./call.js";
import { LeewayError, messageOf, warn } from "./errors.js";
import type * as wire from "./generated/wire.js";
import type { Registry } from "./registry.js";
import { root } from "./wire.js";

/** Where every copy of the API keeps the provider. Until there is one, the API is not even loaded. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

/** Null if it cannot be loaded. */
let loaded: typeof otel | null | undefined;

/** The program's provider. A failure of that costs a span, and never a call or its result. @internal */
export class Tracer {
  readonly #api: typeof otel;

  private constructor(api: typeof otel) {
    this.#api = api;
  }

  /** Nothing, unless the program has registered a tracer provider. */
  static get(): Tracer | undefined {
    if (!Reflect.get(globalThis, REGISTRY)?.trace) return undefined;
    if (loaded === undefined)
      loaded = warningOfFailure(() => require("@opentelemetry/api")) ?? null;
    return loaded ? new Tracer(loaded) : undefined;
  }

  /** Does `work` inside the span of `call`. */
  async around(
    run: string,
    call: Call,
    signal: AbortSignal | undefined,
    work: (span?: wire.SpanHandle) => Promise<Reply>,
  ): Promise<Reply> {
    const started = warningOfFailure(() => {
      const named = { run, tool: String(call.tool), call_id: call.id && String(call.id) };
      const handle = root.askNow("span", named);
      return { handle, span: this.#start(handle.askNow("start")) };
    });
    if (!started) return work();
    const { handle, span } = started;
    const { context, trace } = this.#api;
    const inside = trace.setSpan(context.active(), span);
    const end = (ending: wire.GivenCallEnding) =>
      warningOfFailure(() => this.#end(span, inside, handle.askNow("end", { ending })));
    try {
      const reply = await context.with(inside, () => work(span.isRecording() ? handle : undefined));
      end({ result: reply.source });
      return reply;
    } catch (error) {
      end(signal?.aborted && error === signal.reason ? "cancelled" : endingOf(error));
      throw error;
    }
  }

  async reviews(supervisor: wire.SupervisorHandle, ids: readonly string[]): Promise<void> {
    try {
      for (const id of ids) this.#start(await supervisor.ask("review_span", { id })).end();
    } catch (error) {
      warnOf(error);
    }
  }

  #start({ name, attributes }: wire.Span, startTime?: number, parent?: otel.Context): otel.Span {
    return this.#api.trace.getTracer("leeway").startSpan(name, { attributes, startTime }, parent);
  }

  #end(span: otel.Span, inside: otel.Context, { call, reviews }: wire.EndedSpan): void {
    const now = Date.now();
    for (const review of reviews) {
      const child = this.#start(review, now - review.began_secs_ago * 1000, inside);
      child.end(now - review.ended_secs_ago * 1000);
    }
    span.setAttributes(call.attributes);
    if (call.is_error) span.setStatus({ code: this.#api.SpanStatusCode.ERROR });
    span.end();
  }
}

/** Adds a span for each review that was just opened or answered. @internal */
export async function traceReviews(tools: Registry, ids: readonly string[]): Promise<void> {
  await Tracer.get()?.reviews(await tools.connect(), ids);
}

/** An error's message is left out, since it may quote the arguments. */
function endingOf(error: unknown): wire.GivenCallEnding {
  // A bundler may have renamed the classes, and then only `name` is as it was written.
  const classes = error instanceof Error && error.name !== "Error" ? [String(error.name)] : [];
  for (let it = error; it instanceof Error; it = Object.getPrototypeOf(it)) {
    classes.push(it.constructor.name);
  }
  return { error: { classes, code: error instanceof LeewayError ? error.code : null } };
}

function warningOfFailure<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    warnOf(error);
    return undefined;
  }
}

function warnOf(error: unknown): void {
  warn(`a span could not be recorded: ${messageOf(error)}`);
}
