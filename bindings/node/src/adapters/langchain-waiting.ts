/** A LangChain.js thread whose calls wait for people: going on meanwhile, and resuming it. */

import {
  AIMessage,
  type BaseMessage,
  HumanMessage,
  type ToolCall,
  ToolMessage,
} from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StateSnapshot } from "@langchain/langgraph";
import { InvalidSetting, type Supervisor } from "../index.js";
import { Adapter, type Entry } from "../kit.js";
import { callOf, NOTE } from "./langchain-messages.js";

const MODEL_NODE = "model_request";

/** What `createAgent` gives. */
interface Resumable<Config, State> {
  invoke(input: never, config?: Config): Promise<State>;
  graph: {
    getState(config: RunnableConfig): Promise<StateSnapshot>;
    updateState(config: RunnableConfig, values: unknown, asNode?: never): Promise<unknown>;
  };
}

/**
 * Runs a thread on with what people have decided, and gives what `agent.invoke` does.
 *
 * It gives null, and changes nothing, if nothing has been decided that the thread can act on.
 */
export async function resume<Config extends RunnableConfig, State>(
  supervisor: Supervisor,
  agent: Resumable<Config, State>,
  config: Config,
): Promise<State | null> {
  const thread = config.configurable?.thread_id;
  if (thread === undefined) throw new InvalidSetting("`resume` needs a `thread_id` in `config`");
  const state = await agent.graph.getState(config);
  const messages: BaseMessage[] = state.values.messages ?? [];
  const resumption = await new Adapter(supervisor).resumption(String(thread), historyOf(messages), {
    stoppedFor: awaitedReviews(state),
  });
  if (!resumption) return null;
  const { standIns, note, calls } = resumption;
  const replies = messages.filter((message) => AIMessage.isInstance(message));
  const added = answers(replies.at(-1)?.tool_calls ?? [], standIns);
  if (note) {
    added.push(new HumanMessage({ content: note, additional_kwargs: { lc_source: NOTE } }));
  }
  let input = added.length > 0 ? { messages: added } : null;
  if (calls.length > 0) {
    const offered = replies.findLast((it) => it.tool_calls?.length)?.response_metadata[NOTE];
    const reply = new AIMessage({
      content: "",
      tool_calls: calls.map(({ tool, arguments: args, id }) => ({ name: tool, args, id })),
      response_metadata: { [NOTE]: offered },
    });
    await agent.graph.updateState(config, { messages: [...added, reply] }, MODEL_NODE as never);
    input = null;
  }
  return agent.invoke(input as never, config);
}

/** `messages` with words for each call that they go past without a result, if there is one. */
export async function withStandIns(adapter: Adapter, id: string, messages: BaseMessage[]) {
  const end = messages.findLastIndex((message) => HumanMessage.isInstance(message)) + 1;
  const standIns = await adapter.standIns(id, historyOf(messages.slice(0, end)));
  if (standIns.size === 0) return undefined;
  let awaited: ToolCall[] = [];
  return messages.flatMap((message, place) => {
    if (ToolMessage.isInstance(message)) {
      awaited = awaited.filter((call) => call.id !== message.tool_call_id);
      return [message];
    }
    const words = place < end ? answers(awaited, standIns) : [];
    awaited = (AIMessage.isInstance(message) && message.tool_calls) || [];
    return [...words, message];
  });
}

function awaitedReviews({ tasks }: StateSnapshot): string[] {
  const asked = tasks.flatMap((task) => task.interrupts).map((it) => Object(it.value));
  return asked.filter((it) => it.actionRequests || it.kind).flatMap((it) => it.reviews ?? []);
}

function historyOf(messages: BaseMessage[]): Entry[] {
  return messages.flatMap((message): Entry[] => {
    if (AIMessage.isInstance(message)) return (message.tool_calls ?? []).map(callOf);
    if (ToolMessage.isInstance(message))
      return [{ callId: message.tool_call_id, text: message.text }];
    return HumanMessage.isInstance(message) ? [message.text] : [];
  });
}

function answers(calls: ToolCall[], standIns: Map<string, string>): BaseMessage[] {
  return calls.flatMap(({ name, id = "" }) => {
    const content = standIns.get(id);
    return content === undefined ? [] : new ToolMessage({ content, name, tool_call_id: id });
  });
}
