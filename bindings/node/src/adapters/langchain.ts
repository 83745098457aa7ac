/** LangChain.js: `createAgent({ model, tools, middleware: [leewayMiddleware(supervisor)] })`. */

import { randomUUID } from "node:crypto";
import { AIMessage, type BaseMessage, RemoveMessage } from "@langchain/core/messages";
import { isStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { interrupt, isGraphBubbleUp, REMOVE_ALL_MESSAGES } from "@langchain/langgraph";
import {
  type AgentMiddleware,
  createMiddleware,
  type ToolCallRequest,
  ToolInvocationError,
} from "langchain";
import { z } from "zod/v4";
import {
  type CallContext,
  LeewayError,
  NotApplied,
  Paused,
  type StandardSchema,
  Stopped,
  type Supervisor,
} from "../index.js";
import { Adapter, checkKeys, type Held, isFatal, type Job, type Labels, notesOn } from "../kit.js";
import {
  callOf,
  endingOf,
  failure,
  lastTurn,
  NOTE,
  outputOf,
  pruned,
  stopIn,
} from "./langchain-messages.js";
import { withStandIns } from "./langchain-waiting.js";

export type { ReviewAnswer } from "../kit.js";
export { resume } from "./langchain-waiting.js";

export interface LeewayMiddlewareOptions {
  /** Masks old tool output in what the model is sent, once it is over this budget. */
  maxTokens?: number | undefined;
  /** The run's labels, or a function that works them out from the agent's runtime. */
  labels?: Labels<Runtime> | undefined;
}

interface State {
  messages: BaseMessage[];
  _leewayRun?: string;
}

/** Kept on a reply, since a process that resumes after it is not shown the agent's tools. */
interface OfferedTools {
  tools: string[];
}

type Runtime = Pick<ToolCallRequest["runtime"], "configurable" | "context">;

/**
 * Loop checks, the journal, approvals and emulation. Put it last, next to the tools.
 *
 * The run is the one that is open, or else the thread, or else a new one for each invocation.
 */
export function leewayMiddleware(
  supervisor: Supervisor,
  options: LeewayMiddlewareOptions = {},
): AgentMiddleware {
  checkKeys("`leewayMiddleware`", options, ["maxTokens", "labels"]);
  const tools = new Map<string, StructuredToolInterface>();
  const adapter = new Adapter(supervisor, { labels: options.labels });

  async function offer(offered: unknown[]): Promise<void> {
    const named = (offered as StructuredToolInterface[])
      .filter(isStructuredTool)
      .map((it): [string, typeof it] => [it.name, it]);
    for (const [name, tool] of named) tools.set(name, tool);
    const hosted = offered.filter((it) => !isStructuredTool(it as StructuredToolInterface));
    const names = hosted.map((it) => String(Object(it).name ?? Object(it).type));
    await adapter.cannotSupervise(names, "the provider runs it");
    await adapter.offer(named, async ({ description, schema }) => ({
      description,
      jsonSchema: { ...toJsonSchema(schema) },
      converter: "~standard" in schema ? (schema as StandardSchema) : undefined,
    }));
  }

  function inRun<T>(state: State, runtime: Runtime, work: (held: Held) => Promise<T>) {
    const reply = state.messages.findLast((message) => AIMessage.isInstance(message));
    const offered = (reply?.response_metadata[NOTE] as OfferedTools | undefined)?.tools ?? [];
    for (const name of offered) if (!adapter.knows(name)) supervisor.declare(name);
    const turn = lastTurn(state.messages);
    return adapter.hold(
      runId(state, runtime),
      { turn, interrupt: interruptIfAble, context: runtime },
      work,
    );
  }

  return createMiddleware({
    name: "LeewayMiddleware",
    stateSchema: z.object({ _leewayRun: z.string().optional() }),

    async beforeAgent({ messages }, runtime) {
      const started = { _leewayRun: `langchain-${randomUUID()}` };
      // A message may have come while a call waited, and a provider takes no call without a result.
      const valid = await withStandIns(adapter, runId({ messages, ...started }, runtime), messages);
      if (!valid) return started;
      return { ...started, messages: [new RemoveMessage({ id: REMOVE_ALL_MESSAGES }), ...valid] };
    },

    async wrapModelCall(request, handler) {
      await offer(request.tools);
      const stop = stopIn(request.messages);
      if (stop) return new AIMessage({ content: stop.advice, response_metadata: { [NOTE]: stop } });
      const { maxTokens } = options;
      const messages =
        maxTokens === undefined ? request.messages : await pruned(request.messages, maxTokens);
      const id = runId(request.state, request.runtime);
      const reply = await adapter.callModel(id, { ...request, messages }, handler, {
        context: request.runtime,
      });
      if (AIMessage.isInstance(reply) && reply.tool_calls?.length) {
        reply.response_metadata[NOTE] = { tools: [...tools.keys()] } satisfies OfferedTools;
      }
      return reply;
    },

    async afterModel(state, runtime) {
      const reply = state.messages.at(-1);
      if (!AIMessage.isInstance(reply) || !reply.tool_calls?.length) return;
      const calls = reply.tool_calls.map(callOf);
      await inRun(state, runtime, (held) => held.interruptFor(calls));
    },

    async wrapToolCall(request, handler) {
      // The tool node answers this with the names that do exist.
      if (!request.tool) return handler(request);
      await offer([request.tool]);
      const job = (context: CallContext): Job | undefined => {
        const tool =
          context.tool === request.toolCall.name ? request.tool : tools.get(context.tool);
        if (!tool) return undefined;
        const toolCall = { ...request.toolCall, name: context.tool, args: context.arguments };
        return { perform: () => handler({ ...request, toolCall, tool }), read: endingOf, explain };
      };
      const { toolCall, runtime, state } = request;
      return inRun(state, runtime, async (held) => {
        try {
          const reply = await held.call(callOf(toolCall), job, { signal: runtime.signal });
          return outputOf(reply, toolCall);
        } catch (error) {
          if (runtime.signal?.aborted || isFatal(error) || isGraphBubbleUp(error)) throw error;
          // The call stays in the checkpoint, and is made when the thread is next run.
          if (error instanceof Paused || error instanceof Stopped) throw error;
          // LangChain tells the model of a tool's error, but not of one that has passed middleware.
          const text = error instanceof LeewayError ? error.message : String(error);
          return failure(text, notesOn(error), toolCall);
        }
      });
    },

    async afterAgent(state, runtime) {
      // A thread's run goes on when the person next speaks. An invocation's own is over.
      const id = runId(state, runtime);
      if (id === state._leewayRun && !supervisor.currentRun) await adapter.close(id);
    },
  });
}

/** A graph can be interrupted only if it has a checkpointer. */
function interruptIfAble(request: object): unknown {
  try {
    return interrupt(request);
  } catch (error) {
    if (Object(error).lc_error_code === "MISSING_CHECKPOINTER") return undefined;
    throw error;
  }
}

/** Arguments that LangChain refuses run nothing, and a tool must interrupt before it acts. */
function explain(error: unknown): unknown {
  return isGraphBubbleUp(error) || ToolInvocationError.isInstance(error) ? new NotApplied() : error;
}

function runId(state: State, runtime: Runtime): string {
  return String(runtime.configurable?.thread_id ?? state._leewayRun ?? `langchain-${randomUUID()}`);
}
