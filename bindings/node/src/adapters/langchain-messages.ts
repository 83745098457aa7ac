/** LangChain's messages, as Leeway reads and writes them. */

import {
  AIMessage,
  BaseMessage,
  HumanMessage,
  mapStoredMessageToChatMessage,
  type StoredMessage,
  type ToolCall,
  ToolMessage,
  type ToolMessageFields,
} from "@langchain/core/messages";
import { Command, isCommand } from "@langchain/langgraph";
import { type Alarm, type Call, pruneContext, type Reply } from "../index.js";
import * as kit from "../kit.js";

/** Leeway's key in a message's metadata. */
export const NOTE = "leeway";

/** Marks a stored result that is more than a message's content. */
const PACKED = "langchain_output";

export type ToolOutput = ToolMessage | Command;

interface Packed {
  content: ToolMessage["content"];
  [PACKED]: { artifact?: unknown; command?: ConstructorParameters<typeof Command>[0] };
}

export function callOf({ name, args, id }: ToolCall): Call {
  return { tool: name, arguments: args, id };
}

export function lastTurn(messages: BaseMessage[]): kit.Turn | undefined {
  const place = messages.findLastIndex((message) => AIMessage.isInstance(message));
  const reply = messages[place] as AIMessage | undefined;
  const earlier = messages.slice(0, place).flatMap(summaryOf);
  return reply && { earlier, thought: reply.text, calls: (reply.tool_calls ?? []).map(callOf) };
}

/** The alarm among the results that end `messages`, if it says to stop. */
export function stopIn(messages: BaseMessage[]): Alarm | undefined {
  const results = messages.slice(messages.findLastIndex((it) => !ToolMessage.isInstance(it)) + 1);
  const alarms = results.map((it) => (it.response_metadata as Record<string, Alarm>)[NOTE]);
  return alarms.find((alarm) => alarm?.level === "stop");
}

export async function pruned(messages: BaseMessage[], maxTokens: number): Promise<BaseMessage[]> {
  const masked = await pruneContext(messages.map(asChat), maxTokens);
  return messages.map((message, place) => {
    const content = masked[place]?.content ?? message.content;
    const isMasked =
      ToolMessage.isInstance(message) && kit.asText(content) !== kit.asText(message.content);
    return isMasked ? changed(message, { content }) : message;
  });
}

/** What a tool's output leaves in the journal: its content, unless there is more to it. */
export function endingOf(output: unknown): kit.Ending {
  if (isCommand(output)) {
    const { update, goto, graph } = output;
    const stored = eachMessage(update, BaseMessage.isInstance, (it) => ({ [PACKED]: it.toDict() }));
    return ["done", { content: "", [PACKED]: { command: { update: stored, goto, graph } } }];
  }
  if (!ToolMessage.isInstance(output)) return ["done", output];
  if (output.status === "error") return ["failed", output.text];
  const { content, artifact } = output;
  return ["done", artifact === undefined ? content : { content, [PACKED]: { artifact } }];
}

/** What the tool node returns for a call. */
export function outputOf(reply: Reply, call: ToolCall): ToolOutput {
  const { result } = reply;
  const notes = kit.notesOn(reply);
  const output =
    isCommand(result) || ToolMessage.isInstance(result) ? result : unpack(result, call);
  if (!isCommand(output)) return noted(output, notes, call);
  const update = eachMessage(output.update, ToolMessage.isInstance, (it) => noted(it, notes, call));
  const { goto = [], graph } = output;
  return new Command({ update: update as Record<string, unknown>, goto, ...(graph && { graph }) });
}

export function failure(text: string, notes: kit.Notes, call: ToolCall): ToolMessage {
  return noted(new ToolMessage({ content: text, tool_call_id: "", status: "error" }), notes, call);
}

function unpack(result: unknown, { id = "" }: ToolCall): ToolOutput {
  if (!isPacked(result)) {
    const content = isBlocks(result) ? result : kit.asText(result);
    return new ToolMessage({ content, tool_call_id: id, status: "success" });
  }
  const { artifact, command } = result[PACKED];
  if (!command) return new ToolMessage({ content: result.content, artifact, tool_call_id: id });
  const update = eachMessage(command.update, isPacked, (it) => {
    const message = mapStoredMessageToChatMessage(it[PACKED] as StoredMessage);
    // A replayed message answers the new call, and is a new message.
    return ToolMessage.isInstance(message)
      ? changed(message, { tool_call_id: id, id: undefined })
      : message;
  });
  return new Command({ ...command, update: update as Record<string, unknown> });
}

function noted(message: ToolMessage, notes: kit.Notes, call: ToolCall): ToolMessage {
  const { content, response_metadata: metadata } = message;
  return changed(message, {
    content:
      typeof content === "string"
        ? notes.before + content + notes.after
        : kit.partsWithNotes(content, notes),
    name: call.name,
    tool_call_id: message.tool_call_id || call.id,
    response_metadata: { ...metadata, ...(notes.alarm && { [NOTE]: notes.alarm }) },
  });
}

function changed(message: ToolMessage, fields: object): ToolMessage {
  const { content, tool_call_id, name, id, status, artifact, metadata } = message;
  const { additional_kwargs, response_metadata } = message;
  const kept = { content, tool_call_id, name, id, status, artifact, metadata };
  return new ToolMessage({
    ...kept,
    additional_kwargs,
    response_metadata,
    ...fields,
  } as ToolMessageFields);
}

/** Changes the messages in the fields of a command's update, and nothing deeper. */
function eachMessage<M>(
  update: unknown,
  is: (value: unknown) => value is M,
  change: (message: M) => unknown,
): unknown {
  const each = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(each);
    return is(value) ? change(value) : value;
  };
  if (!update || typeof update !== "object" || Array.isArray(update)) return each(update);
  return Object.fromEntries(Object.entries(update).map(([key, value]) => [key, each(value)]));
}

function isPacked(value: unknown): value is Packed {
  return PACKED in Object(value);
}

function isBlocks(value: unknown): value is Exclude<ToolMessage["content"], string> {
  const isBlock = (it: unknown) => ["text", "image", "image_url", "file"].includes(Object(it).type);
  return Array.isArray(value) && value.length > 0 && value.every(isBlock);
}

function summaryOf(message: BaseMessage): kit.Message[] {
  if (AIMessage.isInstance(message))
    return [kit.fromModel(message.text, Boolean(message.tool_calls?.length))];
  if (ToolMessage.isInstance(message)) return [kit.fromTool(message.tool_call_id, message.text)];
  if (!HumanMessage.isInstance(message)) return [];
  const { content, name, additional_kwargs } = message;
  return [
    kit.fromUser(content, { name, author: additional_kwargs.lc_source ? "runtime" : undefined }),
  ];
}

/** In OpenAI's shape, one for one. */
function asChat(message: BaseMessage): { content: BaseMessage["content"]; [key: string]: unknown } {
  const { content } = message;
  if (ToolMessage.isInstance(message))
    return { role: "tool", content, tool_call_id: message.tool_call_id };
  if (!AIMessage.isInstance(message))
    return { role: HumanMessage.isInstance(message) ? "user" : "system", content };
  const calls = message.tool_calls?.map(({ id, name, args }) => ({
    id,
    function: { name, arguments: kit.asText(args) },
  }));
  return { role: "assistant", content, tool_calls: calls };
}
