/** LangChain.js: `createAgent({ model, tools, middleware: [leewayMiddleware(supervisor)] })`. */

import { randomUUID } from "node:crypto";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { isStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { isGraphBubbleUp } from "@langchain/langgraph";
import {
  type AgentMiddleware,
  createMiddleware,
  type ToolCallRequest,
  ToolInvocationError,
} from "langchain";
import { z } from "zod/v4";
import { type Held, holding, notesOn } from "../bridge.js";
import type { CallContext } from "../call.js";
import {
  LeewayError,
  NeedsReview,
  NotApplied,
  Refused,
  StoreError,
  ToolTimeout,
} from "../errors.js";
import type { Job } from "../execution.js";
import { failureOf } from "../flow.js";
import type { Alarm } from "../records.js";
import type { StandardSchema } from "../schema.js";
import { checkKeys } from "../settings.js";
import type { Supervisor } from "../supervisor.js";
import { askAbout, askApprovals, cannotInterrupt } from "./langchain-interrupts.js";
import {
  callOf,
  endingOf,
  failure,
  lastTurn,
  NOTE,
  outputOf,
  pruned,
  stopIn,
  type ToolOutput,
} from "./langchain-messages.js";

export type { ReviewAnswer } from "./langchain-interrupts.js";

export interface LeewayMiddlewareOptions {
  /** Masks old tool output in what the model is sent, once it is over this budget. */
  maxTokens?: number | undefined;
}

interface State {
  messages: BaseMessage[];
  _leewayRun?: string;
}

/** Kept on a reply, since a process that resumes after it is not shown the agent's tools. */
interface Offer {
  tools: string[];
}

type Runtime = Pick<ToolCallRequest["runtime"], "configurable">;
type Request = Omit<ToolCallRequest, "state">;

/**
 * Loop checks, the journal, approvals and emulation. Put it last, next to the tools.
 *
 * The run is the one that is open, or else the thread, or else a new one for each invocation.
 */
export function leewayMiddleware(
  supervisor: Supervisor,
  options: LeewayMiddlewareOptions = {},
): AgentMiddleware {
  checkKeys("`leewayMiddleware`", options, ["maxTokens"]);
  const tools = new Map<string, StructuredToolInterface>();
  const turnAlarms = new WeakMap<BaseMessage, Alarm>();

  async function adopt(offered: unknown[]): Promise<void> {
    const named = (offered as StructuredToolInterface[])
      .filter(isStructuredTool)
      .map((it): [string, typeof it] => [it.name, it]);
    for (const [name, tool] of named) tools.set(name, tool);
    const hosted = offered.filter((it) => !isStructuredTool(it as StructuredToolInterface));
    const names = hosted.map((it) => String(Object(it).name ?? Object(it).type));
    await supervisor.tools.refuse(names, "the provider runs it");
    await supervisor.tools.adopt(named, async ({ description, schema }) => ({
      description,
      jsonSchema: { ...toJsonSchema(schema) },
      converter: "~standard" in schema ? (schema as StandardSchema) : undefined,
    }));
  }

  function inRun<T>(state: State, runtime: Runtime, work: (held: Held) => Promise<T>) {
    const reply = state.messages.findLast((message) => AIMessage.isInstance(message));
    const offered = (reply?.response_metadata[NOTE] as Offer | undefined)?.tools ?? [];
    for (const name of offered) if (!supervisor.tools.find(name)) supervisor.declare(name);
    return holding(supervisor, runId(state, runtime), lastTurn(state.messages), (held) => {
      // The reply is followed before its calls are made, and they carry what it raised.
      if (reply && held.alarm) turnAlarms.set(reply, held.alarm);
      held.alarm ??= (reply && turnAlarms.get(reply)) ?? null;
      return work(held);
    });
  }

  return createMiddleware({
    name: "LeewayMiddleware",
    stateSchema: z.object({ _leewayRun: z.string().optional() }),

    beforeAgent: () => ({ _leewayRun: `langchain-${randomUUID()}` }),

    async wrapModelCall(request, handler) {
      await adopt(request.tools);
      const stop = stopIn(request.messages);
      if (stop) return new AIMessage({ content: stop.advice, response_metadata: { [NOTE]: stop } });
      const { maxTokens } = options;
      const messages =
        maxTokens === undefined ? request.messages : await pruned(request.messages, maxTokens);
      const body = { ...request, messages };
      const id = runId(request.state, request.runtime);
      const reply = await (supervisor.middleware.length === 0
        ? handler(body)
        : holding(supervisor, id, undefined, ({ run }) => run.callModel(body, handler)));
      if (AIMessage.isInstance(reply) && reply.tool_calls?.length) {
        reply.response_metadata[NOTE] = { tools: [...tools.keys()] } satisfies Offer;
      }
      return reply;
    },

    async afterModel(state, runtime) {
      const reply = state.messages.at(-1);
      if (!AIMessage.isInstance(reply) || !reply.tool_calls?.length) return;
      const calls = reply.tool_calls.map(callOf);
      await inRun(state, runtime, async (held) => {
        const gated = await held.gated(calls.filter(({ tool }) => supervisor.tools.find(tool)));
        if (gated.length === 0) return;
        await askApprovals(held.run, gated).catch((error) => {
          if (!cannotInterrupt(error)) throw error;
        });
      });
    },

    async wrapToolCall(request, handler) {
      // The tool node answers this with the names that do exist.
      if (!request.tool) return handler(request);
      await adopt([request.tool]);
      const job = (context: CallContext): Job | undefined => {
        const tool =
          context.tool === request.toolCall.name ? request.tool : tools.get(context.tool);
        const toolCall = { ...request.toolCall, name: context.tool, args: context.arguments };
        return (
          tool && {
            perform: () => handler({ ...request, toolCall, tool }),
            read: endingOf,
            explain,
          }
        );
      };
      return inRun(request.state, request.runtime, (held) => answer(held, request, job));
    },

    async afterAgent(state, runtime) {
      // A thread's run goes on when the person next speaks. An invocation's own is over.
      const id = runId(state, runtime);
      if (id === state._leewayRun && !supervisor.currentRun) {
        await (await supervisor.tools.connect()).ask("close", { id }).catch((error) => {
          // All that matters is stored already.
          if (!(error instanceof StoreError)) throw error;
        });
      }
    },
  });
}

async function answer(
  held: Held,
  request: Request,
  job: (context: CallContext) => Job | undefined,
): Promise<ToolOutput> {
  const { toolCall, runtime } = request;
  for (;;) {
    try {
      return outputOf(await held.call(callOf(toolCall), job, { signal: runtime.signal }), toolCall);
    } catch (error) {
      if (error instanceof NeedsReview && !failureOf(error) && (await isAnswered(held, error)))
        continue;
      if (runtime.signal?.aborted || !isForTheModel(error)) throw error;
      return failure(
        error instanceof LeewayError ? error.message : String(error),
        notesOn(error),
        toolCall,
      );
    }
  }
}

async function isAnswered({ run }: Held, { review }: NeedsReview): Promise<boolean> {
  try {
    await askAbout(run, review);
    return true;
  } catch (error) {
    if (cannotInterrupt(error)) return false;
    throw error;
  }
}

/** LangChain tells the model of a tool's error, but not of one that has passed through middleware. */
function isForTheModel(error: unknown): boolean {
  if (error instanceof LeewayError) return error instanceof Refused || error instanceof ToolTimeout;
  return !isGraphBubbleUp(error);
}

/** Arguments that LangChain refuses run nothing, and a tool must interrupt before it acts. */
function explain(error: unknown): unknown {
  return isGraphBubbleUp(error) || ToolInvocationError.isInstance(error) ? new NotApplied() : error;
}

function runId(state: State, runtime: Runtime): string {
  return String(runtime.configurable?.thread_id ?? state._leewayRun ?? `langchain-${randomUUID()}`);
}
