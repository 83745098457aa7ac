/** The Vercel AI SDK, 6 and 7: `generateText({ model, prompt, ...supervise(supervisor, tools) })`. */

import { PassThrough } from "node:stream";
import { isGeneratorFunction } from "node:util/types";
import {
  asSchema,
  type JSONValue,
  type LanguageModel,
  type ModelMessage,
  type StepResult,
  type Tool,
  type ToolExecutionOptions,
  type ToolSet,
  wrapLanguageModel,
} from "ai";
import {
  type Call,
  type CallContext,
  InvalidCall,
  NeedsReview,
  Paused,
  RunClosed,
  Stopped,
  type Supervisor,
} from "../index.js";
import * as kit from "../kit.js";
import { answersIn, type Output, pruned, withNotes } from "./ai-messages.js";
import { Step, UNSEEN } from "./ai-step.js";
import { historyOf, isDecision, paired, withResumption } from "./ai-waiting.js";

export interface SuperviseOptions {
  /** The run's id, such as the chat's. It is needed unless a run is open around the whole call. */
  run?: string | undefined;
  /** Masks old tool output in what the model is sent, once it is over this budget. */
  maxTokens?: number | undefined;
  /** The run's labels, or a function that works them out from `runtimeContext`, which is `experimental_context` in version 6. */
  labels?: kit.Labels | undefined;
}

/** Settings for `generateText`, `streamText` or a `ToolLoopAgent`. */
export interface Supervision<Tools extends ToolSet> {
  tools: Tools;
  /** Obeys a pause, keeps the prompt valid, prunes, records denials, and shows Leeway the model's calls and words. */
  prepareStep: (step: StepOptions) => Promise<{ model: LanguageModel; messages: ModelMessage[] }>;
  /** Holds at a `stop` or a pause, when a call waits for a person, and if the run or the store fails. */
  stopWhen: (loop: { steps: Pick<StepResult<Tools>, "content">[] }) => boolean;
}

/** The SDK's own type has other parameters in each version. */
interface StepOptions {
  model: LanguageModel;
  messages: ModelMessage[];
  runtimeContext?: unknown;
  experimental_context?: unknown;
}

type Progress = (output: unknown) => void;
type ApprovalOptions = Pick<
  ToolExecutionOptions,
  "toolCallId" | "messages" | "experimental_context"
>;

/** Gives each tool that has an `execute` loop checks, the journal, approvals and emulation. */
export function supervise<Tools extends ToolSet>(
  supervisor: Supervisor,
  tools: Tools,
  options: SuperviseOptions = {},
): Supervision<Tools> {
  kit.checkKeys("`supervise`", options, ["run", "maxTokens", "labels"]);
  const wrapper = new ToolWrapper(supervisor, tools, options);
  const wrapped = Object.entries(tools).map(([name, tool]) => [name, wrapper.wrap(name, tool)]);
  return {
    tools: Object.fromEntries(wrapped),
    prepareStep: (step) => wrapper.prepareStep(step),
    stopWhen: ({ steps }) =>
      (steps.at(-1)?.content ?? []).some((part) => "input" in part && wrapper.stopsAt(part.input)),
  };
}

/**
 * The messages with which the agent acts on what people have decided, in the place of `messages`.
 *
 * It gives null if nothing has been decided that the agent can act on.
 */
export async function resume(
  supervisor: Supervisor,
  messages: ModelMessage[],
  options: Pick<SuperviseOptions, "run"> = {},
): Promise<ModelMessage[] | null> {
  kit.checkKeys("`resume`", options, ["run"]);
  const id = runId(supervisor, options.run, "`resume`");
  const resumption = await new kit.Adapter(supervisor).resumption(id, historyOf(messages));
  return resumption && withResumption(messages, resumption);
}

class ToolWrapper {
  readonly #adapter: kit.Adapter;
  readonly #tools: Map<string, Tool>;
  /** Those that the client or the provider runs. */
  readonly #unreachable: string[];
  readonly #options: SuperviseOptions;
  /** By the call's input object, since ids recur between conversations. */
  readonly #endings = new WeakMap<object, { notes: kit.Notes; error?: unknown }>();
  /** The inputs of approved calls that nobody had reason to ask about. */
  readonly #unasked = new WeakSet<object>();

  constructor(supervisor: Supervisor, tools: ToolSet, options: SuperviseOptions) {
    this.#adapter = new kit.Adapter(supervisor, { labels: onceSeen(options.labels) });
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
      // With the setting `toolApproval`, version 7 may never ask `needsApproval`.
      onInputAvailable: (options) => {
        Step.after(options.messages).add(call(options.input, options));
        return own.onInputAvailable?.(options);
      },
      needsApproval: async (input, options) => {
        const { needsApproval: asks } = own;
        if (await this.#needsApproval(call(input, options), options)) return true;
        // Resuming is no answer to the tool's own question, so such a call is to be denied.
        const answer = answersIn(options.messages).get(options.toolCallId);
        if (answer && !isDecision(answer)) return false;
        if (typeof asks === "function" ? await asks(input, options) : asks === true) return true;
        if (answer) this.#unasked.add(Object(input));
        return false;
      },
      // Here and not in `prepareStep`, so that a note stays in the saved messages for good.
      toModelOutput: async (result) => {
        const output = (await own.toModelOutput?.(result)) ?? plain(result.output);
        return withNotes(output, this.#endings.get(result.input as object)?.notes);
      },
    } as Tool;
  }

  async prepareStep(given: StepOptions) {
    const step = Step.begin(given.messages, given.runtimeContext ?? given.experimental_context);
    const { messages, context } = step;
    const id = this.#runId();
    await this.#offer();
    await this.#adapter.supervisor.ready();
    await this.#adapter.beforeModel(id, { context });
    for (const [callId, { approved, reason }] of answersIn(messages)) {
      if (!approved)
        await this.#adapter.hold(id, { context }, (it) => it.recordRejection(callId, reason));
    }
    const { maxTokens } = this.#options;
    const valid = await paired(messages, (history) => this.#adapter.standIns(id, history));
    return {
      model: this.#overheard(given.model, step),
      messages: step.send(maxTokens === undefined ? valid : await pruned(valid, maxTokens)),
    };
  }

  stopsAt(input: unknown): boolean {
    const { notes, error } = this.#endings.get(input as object) ?? {};
    const waits = [NeedsReview, Paused, Stopped].some((it) => error instanceof it);
    return notes?.alarm?.level === "stop" || waits || kit.isFatal(error);
  }

  async #needsApproval(call: Call, options: ApprovalOptions): Promise<boolean> {
    const { messages } = options;
    const resumed = this.#resumed(messages, call);
    // The SDK asks again after an approval, and takes a no to mean that it was forged.
    const ask = (held: kit.Held) => held.needsApproval(call, { isApproved: resumed !== undefined });
    if (resumed) return this.#hold(resumed.turn(), resumed, options, ask);
    const step = Step.after(messages);
    step.add(call);
    return this.#hold(step.answersAnInput ? step.turn(1) : undefined, step, options, ask);
  }

  async #execute(call: Call, options: ToolExecutionOptions, progress?: Progress): Promise<unknown> {
    const resumed = this.#resumed(options.messages, call);
    const step = resumed ?? Step.after(options.messages);
    const job = async (context: CallContext, isAsAsked: boolean): Promise<kit.Job | undefined> => {
      const tool = this.#tools.get(context.tool);
      if (!tool) return undefined;
      const input = isAsAsked ? call.arguments : await validated(tool, context);
      const perform = () => tool.execute?.(input, { ...options, abortSignal: context.signal });
      return { perform: () => lastOf(perform(), progress), read };
    };
    const end = (notes: kit.Notes, error?: unknown) =>
      this.#endings.set(Object(call.arguments), { notes, error });
    const answer = resumed && answersIn(options.messages).get(options.toolCallId);
    const isApproved = answer !== undefined && isDecision(answer);
    // Version 6 denies a call whose approval nobody asked for. Version 7 would run it.
    const wasAsked = async (held: kit.Held) =>
      isApproved
        ? !this.#unasked.has(Object(call.arguments))
        : held.needsApproval(call, { isApproved: true });
    try {
      const reply = await this.#hold(step.turn(), step, options, async (held) => {
        if (answer && !(await wasAsked(held))) {
          throw new InvalidCall(`\`${call.tool}\` was not run: no person approved this call`);
        }
        return held.call(call, job, { signal: options.abortSignal, isApproved });
      });
      end(kit.notesOn(reply));
      return reply.result;
    } catch (error) {
      const notes = kit.notesOn(error);
      end(notes, error);
      // The model is shown an error's message, and nothing else.
      if (!(notes.before || notes.after)) throw error;
      const message = error instanceof Error ? error.message : String(error);
      throw new Error(notes.before + message + notes.after, { cause: error });
    }
  }

  /** `model`, behind the supervisor's middleware, with its words noted in `step`. */
  #overheard(model: LanguageModel, step: Step): LanguageModel {
    // The SDK has brought the model up to its own latest specification by now.
    if (typeof model === "string" || model.specificationVersion === "v2") return model;
    const through = <Body, T>(body: Body, send: (body: Body) => PromiseLike<T>) =>
      this.#adapter.callModel(this.#runId(), body, send, { context: step.context });
    return wrapLanguageModel({
      model,
      middleware: {
        specificationVersion: "v3",
        async wrapGenerate({ params }) {
          const reply = await through(params, (body) => model.doGenerate(body));
          step.thought = reply.content.map((it) => (it.type === "text" ? it.text : "")).join("");
          return reply;
        },
        async wrapStream({ params }) {
          const reply = await through(params, (body) => model.doStream(body));
          const listener = new TransformStream({
            transform(part, controller) {
              if (part.type === "text-delta") step.thought += part.delta;
              controller.enqueue(part);
            },
          });
          return { ...reply, stream: reply.stream.pipeThrough(listener) };
        },
      },
    });
  }

  async #hold<T>(
    turn: kit.Turn | undefined,
    step: Step,
    options: ApprovalOptions,
    work: (held: kit.Held) => Promise<T>,
  ) {
    await this.#offer();
    const context = "experimental_context" in options ? options.experimental_context : step.context;
    return this.#adapter.hold(this.#runId(), { turn, context }, async (held) => {
      if (step.answered.length > 0) await held.run.remember(step.answered);
      return work(held);
    });
  }

  #resumed(messages: ModelMessage[], { id = "" }: Call): Step | undefined {
    return Step.resumed(messages, id, (call) => this.#tools.has(call.tool));
  }

  async #offer(): Promise<void> {
    await this.#adapter.cannotSupervise(this.#unreachable, "it has no `execute`");
    await this.#adapter.offer([...this.#tools], async ({ description, inputSchema, type }) => ({
      // In version 7 it may be a function of the tool's context.
      description: typeof description === "string" ? description : undefined,
      jsonSchema: { ...(await asSchema(inputSchema).jsonSchema) },
      isRemote: type === "dynamic" && !asSchema(inputSchema).validate,
    }));
  }

  #runId(): string {
    return runId(this.#adapter.supervisor, this.#options.run, "`supervise`");
  }
}

function runId(supervisor: Supervisor, given: string | undefined, taker: string): string {
  const id = supervisor.currentRun?.id ?? given;
  if (id !== undefined) return id;
  throw new RunClosed(`no run is open: give ${taker} a \`run\`, or work inside \`supervisor.run\``);
}

/** Version 7 makes an approved call before it shows the context. The run has its labels by then. */
function onceSeen(labels: kit.Labels | undefined): kit.Labels | undefined {
  if (typeof labels !== "function") return labels;
  return (context) => (context === UNSEEN ? undefined : labels(context));
}

/** The SDK's MCP client hands on a server's failure as if it were a result. */
function read(output: unknown): kit.Ending {
  const { isError, content } = Object(output);
  return isError === true && Array.isArray(content) ? ["failed", content] : ["done", output];
}

function plain(output: unknown): Output {
  if (typeof output === "string") return { type: "text", value: output };
  return { type: "json", value: (output ?? null) as JSONValue };
}

/** Arguments that a person or middleware changed, or that were recorded, have yet to be checked. */
async function validated(tool: Tool, context: CallContext): Promise<unknown> {
  const validation = await asSchema(tool.inputSchema).validate?.(context.arguments);
  if (validation?.success === false) {
    const cause = validation.error;
    throw new InvalidCall(`\`${context.tool}\` was not run: ${cause.message}`, { cause });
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
