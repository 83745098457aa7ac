/** The AI SDK's messages, as Leeway reads and writes them. */

import type { ModelMessage, ToolApprovalResponse, ToolResultPart } from "ai";
import { type Call, pruneContext } from "../index.js";
import * as kit from "../kit.js";

type Part = Exclude<ModelMessage["content"], string>[number];
export type Output = ToolResultPart["output"];

export function summaryOf(messages: ModelMessage[]): kit.Message[] {
  return messages.flatMap((message): kit.Message[] => {
    if (message.role === "user") return [kit.fromUser(message.content)];
    if (message.role === "assistant")
      return [kit.fromModel(textOf(message), callsOf(message).length > 0)];
    return resultParts(message).map((it) => kit.fromTool(it.toolCallId, textOfResult(it)));
  });
}

export function textOf(message: ModelMessage): string {
  return partsOf(message)
    .map((part) => (part.type === "text" ? part.text : ""))
    .join("");
}

/** Leaves out those that the provider runs. */
export function callsOf(message: ModelMessage): Call[] {
  return partsOf(message).flatMap((part) =>
    part.type === "tool-call" && !part.providerExecuted
      ? { tool: part.toolName, arguments: part.input as Call["arguments"], id: part.toolCallId }
      : [],
  );
}

/** The ids of the calls that `messages` answer. */
export function resultsIn(messages: ModelMessage[]): string[] {
  return messages.flatMap(resultParts).map((it) => it.toolCallId);
}

export function resultParts(message: ModelMessage): ToolResultPart[] {
  return partsOf(message).filter((part) => part.type === "tool-result");
}

/** It is empty unless the result is text. */
export function textOfResult({ output }: ToolResultPart): string {
  return output.type === "text" || output.type === "error-text" ? output.value : "";
}

/** A person's answers since the model last replied, by the id of the call. */
export function answersIn(messages: ModelMessage[]): Map<string, ToolApprovalResponse> {
  const reply = messages.findLastIndex((message) => message.role === "assistant");
  const answers = new Map<string, ToolApprovalResponse>();
  for (const part of messages.slice(reply + 1).flatMap(partsOf)) {
    if (part.type !== "tool-approval-response") continue;
    for (const asked of messages.flatMap(partsOf)) {
      const isAsked =
        asked.type === "tool-approval-request" && asked.approvalId === part.approvalId;
      // The SDK, too, takes the first answer.
      if (isAsked && !answers.has(asked.toolCallId)) answers.set(asked.toolCallId, part);
    }
  }
  return answers;
}

export function withNotes(output: Output, notes: kit.Notes | undefined): Output {
  if (!notes || !(notes.before || notes.after) || output.type === "execution-denied") return output;
  if (output.type === "content")
    return { ...output, value: kit.partsWithNotes(output.value, notes) };
  return retold(output, notes.before + kit.asText(output.value) + notes.after);
}

export async function pruned(messages: ModelMessage[], maxTokens: number): Promise<ModelMessage[]> {
  // Anthropic's shape matches the SDK's part for part, and says which thinking is signed.
  const whole = messages.map((message) => ({
    role: message.role === "assistant" ? "assistant" : "user",
    content: partsOf(message).map(blockOf),
  }));
  const masked = await pruneContext(whole, maxTokens);
  return messages.map((message, place) => {
    if (message.role !== "tool") return message;
    const content = message.content.map((part, index) => {
      const before = kit.asText(whole[place]?.content[index]?.content);
      const after = kit.asText(masked[place]?.content[index]?.content);
      if (part.type !== "tool-result" || before === after) return part;
      return { ...part, output: retold(part.output, after) };
    });
    return { ...message, content };
  });
}

function retold(output: Output, value: string): Output {
  const { providerOptions } = output as Extract<Output, { type: "text" }>;
  return {
    type: isError(output) ? "error-text" : "text",
    value,
    ...(providerOptions && { providerOptions }),
  };
}

function isError(output: Output): boolean {
  return output.type === "error-text" || output.type === "error-json";
}

export function partsOf({ content }: ModelMessage): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

function blockOf(part: Part): Record<string, unknown> {
  switch (part.type) {
    case "text":
      return { type: "text", text: part.text };
    case "reasoning":
      return {
        type: "thinking",
        thinking: part.text,
        signature: part.providerOptions?.anthropic?.signature,
      };
    case "tool-call":
      return { type: "tool_use", id: part.toolCallId, name: part.toolName, input: part.input };
    case "tool-result":
      return {
        type: "tool_result",
        tool_use_id: part.toolCallId,
        content: contentOf(part.output),
        is_error: isError(part.output),
      };
    case "image":
    case "file":
      return { type: "image" };
    default:
      return { type: "text", text: "" };
  }
}

function contentOf(output: Output): unknown {
  if (output.type === "execution-denied") return output.reason ?? "";
  if (output.type !== "content") return kit.asText(output.value);
  return output.value.map((part) =>
    part.type === "text" ? { type: "text", text: part.text } : { type: "image" },
  );
}
