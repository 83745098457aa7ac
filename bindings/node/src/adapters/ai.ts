/** The Vercel AI SDK: `generateText({ model, prompt, ...supervise(supervisor, tools) })`. */

import { PassThrough } from "node:stream";
import { isGeneratorFunction } from "node:util/types";
import {
  asSchema,
  type JSONValue,
  type LanguageModel,
  type ModelMessage,
  type PrepareStepFunction,
  type StopCondition,
  type Tool,
  type ToolExecutionOptions,
  type ToolSet,
  wrapLanguageModel,
} from "ai";
import { type Held, holding, notesOn } from "../bridge.js";
import { type Call, type CallContext, invalidCall, type Notes } from "../call.js";
import { LeewayError, messageOf, NeedsReview, Refused, RunClosed, ToolTimeout } from "../errors.js";
import type { Ending, Job } from "../execution.js";
import { isRecord } from "../json.js";
import { checkKeys } from "../settings.js";
import type { Supervisor } from "../supervisor.js";
import { isFormOf } from "../tool.js";
import { answersIn, type Output, pruned, withNotes } from "./ai-messages.js";
import { Turn } from "./ai-turn.js";

export interface SuperviseOptions {
  /** The run's id, such as the chat's. It is needed unless a run is open around the whole call. */
  run?: string | undefined;
  /** Masks old tool output in what the model is sent, once it is over this budget. */
  maxTokens?: number | undefined;
}

/** Settings for `generateText`, `streamText` or a `ToolLoopAgent`. */
export interface Supervision<Tools extends ToolSet> {
  tools: Tools;
  /** Prunes, records denials, and shows Leeway the model's calls and words. */
  prepareStep: PrepareStepFunction<Tools>;
  /** Holds at a `stop`, when a call waits for a person, and if the run or the store fails. */
  stopWhen: StopCondition<Tools>;
}

type Progress = (output: unknown) => void;
type ApprovalOptions = Pick<ToolExecutionOptions, "toolCallId" | "messages">;

/** Gives each tool that has an `execute` loop checks, the journal, approvals and emulation. */
export function supervise<Tools extends ToolSet>(
  supervisor: Supervisor,
  tools: Tools,
  options: SuperviseOptions = {},
): Supervision<Tools> {
  checkKeys("`supervise`", options, ["run", "maxTokens"]);
  const adapter = new Adapter(supervisor, tools, options);
  const wrapped = Object.entries(tools).map(([name, tool]) => [name, adapter.wrap(name, tool)]);
  return {
    tools: Object.fromEntries(wrapped),
    prepareStep: ({ model, messages }) => adapter.prepareStep(model, messages),
    stopWhen: ({ steps }) =>
      (steps.at(-1)?.content ?? []).some((part) => "input" in part && adapter.stopsAt(part.input)),
  };
}

class Adapter {
  readonly #supervisor: Supervisor;
  readonly #tools: Map<string, Tool>;
  /** Those that the client or the provider runs. */
  readonly #unreachable: string[];
  readonly #options: SuperviseOptions;
  /** By the call's input object, since ids recur between conversations. */
  readonly #endings = new WeakMap<object, { notes: Notes; error?: unknown }>();

  constructor(supervisor: Supervisor, tools: ToolSet, options: SuperviseOptions) {
    this.#supervisor = supervisor;
    this.#tools = new Map(
      Object.entries(tools as Record<string, Tool>).filter(([, it]) => it.execute),
    );
    this.#unreachable = Object.keys(tools).filter((name) => !this.#tools.has(name));
    this.#options = options;
  }

  wrap(name: string, tool: ToolSet[string]): ToolSet[string] {
    const own = this.#tools.get(name);
    if (!own) return tool;
    const call = (input: unknown, { toolCallId }: ApprovalOptions): Call => ({
      tool: name,
      arguments: input as Call["arguments"],
      id: toolCallId,
    });
    const execute = (input: unknown, options: ToolExecutionOptions, progress?: Progress) =>
      this.#execute(call(input, options), options, progress);
    return {
      ...own,
      execute: isGeneratorFunction(own.execute)
        ? (input, options) => streamed((progress) => execute(input, options, progress))
        : execute,
      needsApproval: async (input, options) => {
        const { needsApproval: asks } = own;
        if (await this.#needsApproval(call(input, options), options.messages)) return true;
        return typeof asks === "function" ? asks(input, options) : asks === true;
      },
      // Here and not in `prepareStep`, so that a note stays in the saved messages for good.
      toModelOutput: async (result) => {
        const output = (await own.toModelOutput?.(result)) ?? plain(result.output);
        return withNotes(output, this.#endings.get(result.input as object)?.notes);
      },
    } as Tool;
  }

  async prepareStep(model: LanguageModel, messages: ModelMessage[]) {
    const id = this.#runId();
    await this.#adopt();
    await this.#supervisor.ready();
    await this.#takeDenials(id, messages);
    const { maxTokens } = this.#options;
    return {
      model: this.#overheard(model, Turn.after(messages)),
      ...(maxTokens !== undefined && { messages: await pruned(messages, maxTokens) }),
    };
  }

  stopsAt(input: unknown): boolean {
    const { notes, error } = this.#endings.get(input as object) ?? {};
    const isSurvivable = error instanceof Refused || error instanceof ToolTimeout;
    const isFatal = error instanceof LeewayError && !isSurvivable;
    return notes?.alarm?.level === "stop" || error instanceof NeedsReview || isFatal;
  }

  async #needsApproval(call: Call, messages: ModelMessage[]): Promise<boolean> {
    const resumed = this.#resumed(messages, call);
    const turn = resumed ?? Turn.after(messages);
    if (!resumed) turn.calls.push(call);
    return this.#holding(resumed || turn.answersAnInput ? turn : undefined, async (held) => {
      // The SDK asks again after an approval, and takes a no to mean that it was forged.
      if (resumed) {
        const isAsked = (await held.run.reviews()).some((it) => it.details.call_id === call.id);
        return isAsked || held.needsApproval(call);
      }
      const gated = await held.gated([call]);
      return gated.length > 0 && (await held.run.approvalsFor(gated)).reviews.length > 0;
    });
  }

  async #execute(call: Call, options: ToolExecutionOptions, progress?: Progress): Promise<unknown> {
    const resumed = this.#resumed(options.messages, call);
    const turn = resumed ?? Turn.after(options.messages);
    const end = (notes: Notes, error?: unknown) =>
      this.#endings.set(Object(call.arguments), { notes, error });
    try {
      const reply = await this.#holding(turn, async (held) => {
        if (!resumed) await turn.complete(held.run);
        const job = (context: CallContext) => this.#job(context, call, options, progress);
        return held.call(call, job, { signal: options.abortSignal, isApproved: Boolean(resumed) });
      });
      end(reply.notes);
      return reply.result;
    } catch (error) {
      const notes = notesOn(error);
      end(notes, error);
      // The model is shown an error's message, and nothing else.
      if (!(notes.before || notes.after)) throw error;
      throw new Error(notes.before + messageOf(error) + notes.after, { cause: error });
    }
  }

  async #job(context: CallContext, call: Call, options: ToolExecutionOptions, progress?: Progress) {
    const tool = this.#tools.get(context.tool);
    if (!tool) return undefined;
    const isSame = context.tool === call.tool && isFormOf(call.arguments, context.arguments);
    const input = isSame ? call.arguments : await validated(tool, context);
    const perform = () => tool.execute?.(input, { ...options, abortSignal: context.signal });
    return { perform: () => lastOf(perform(), progress), read } satisfies Job;
  }

  /** The SDK answers a denied call itself, so its review would stay open. */
  async #takeDenials(id: string, messages: ModelMessage[]): Promise<void> {
    const answers = answersIn(messages);
    if ([...answers.values()].every((answer) => answer.approved)) return;
    for (const review of await this.#holding(undefined, () => this.#supervisor.reviews(id))) {
      const answer = answers.get(String(review.details.call_id));
      if (review.kind === "approval" && answer?.approved === false) {
        await this.#supervisor.reject(review, answer.reason);
      }
    }
  }

  /** `model`, behind the supervisor's middleware, with its words noted in `turn`. */
  #overheard(model: LanguageModel, turn: Turn): LanguageModel {
    if (typeof model === "string" || model.specificationVersion !== "v3") return model;
    const through = <Body, T>(body: Body, send: (body: Body) => PromiseLike<T>) =>
      this.#supervisor.middleware.length === 0
        ? send(body)
        : this.#holding(undefined, ({ run }) => run.callModel(body, send));
    return wrapLanguageModel({
      model,
      middleware: {
        specificationVersion: "v3",
        async wrapGenerate({ params }) {
          const reply = await through(params, (body) => model.doGenerate(body));
          turn.thought = reply.content.map((it) => (it.type === "text" ? it.text : "")).join("");
          return reply;
        },
        async wrapStream({ params }) {
          const reply = await through(params, (body) => model.doStream(body));
          const listener = new TransformStream({
            transform(part, controller) {
              if (part.type === "text-delta") turn.thought += part.delta;
              controller.enqueue(part);
            },
          });
          return { ...reply, stream: reply.stream.pipeThrough(listener) };
        },
      },
    });
  }

  async #holding<T>(turn: Turn | undefined, work: (held: Held) => Promise<T>): Promise<T> {
    await this.#adopt();
    return holding(this.#supervisor, this.#runId(), turn?.json, async (held) => {
      if (turn?.answered.length) await held.run.remember(turn.answered);
      if (turn) held.alarm = turn.alarm ??= held.alarm;
      return work(held);
    });
  }

  #resumed(messages: ModelMessage[], { id = "" }: Call): Turn | undefined {
    return Turn.resumed(messages, id, (call) => this.#tools.has(call.tool));
  }

  async #adopt(): Promise<void> {
    const { tools } = this.#supervisor;
    await tools.refuse(this.#unreachable, "it has no `execute`");
    await tools.adopt([...this.#tools], async ({ description, inputSchema, type }) => ({
      description,
      jsonSchema: { ...(await asSchema(inputSchema).jsonSchema) },
      isRemote: type === "dynamic" && !asSchema(inputSchema).validate,
    }));
  }

  #runId(): string {
    const id = this.#supervisor.currentRun?.id ?? this.#options.run;
    if (id !== undefined) return id;
    throw new RunClosed(
      "no run is open: give `supervise` a `run`, or work inside `supervisor.run`",
    );
  }
}

/** The SDK's MCP client hands on a server's failure as if it were a result. */
function read(output: unknown): Ending {
  const hasFailed = isRecord(output) && output.isError === true && Array.isArray(output.content);
  return hasFailed ? ["failed", output.content] : ["done", output];
}

function plain(output: unknown): Output {
  if (typeof output === "string") return { type: "text", value: output };
  return { type: "json", value: (output ?? null) as JSONValue };
}

/** Arguments that a person or middleware changed, or that were recorded, have yet to be checked. */
async function validated(tool: Tool, context: CallContext): Promise<unknown> {
  const validation = await asSchema(tool.inputSchema).validate?.(context.arguments);
  if (validation?.success === false) {
    throw invalidCall(context.tool, validation.error.message, validation.error);
  }
  return validation ? validation.value : context.arguments;
}

/** A tool that streams has its last output as its result. */
async function lastOf(result: unknown, progress?: Progress): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>) progress?.(last);
  return last;
}

async function* streamed(work: (progress: Progress) => Promise<unknown>): AsyncIterable<unknown> {
  const outputs = new PassThrough({ objectMode: true });
  const result = work((output) => outputs.writable && outputs.write({ output }));
  const end = () => outputs.end();
  result.then(end, end);
  for await (const { output } of outputs) yield output;
  yield await result;
}
