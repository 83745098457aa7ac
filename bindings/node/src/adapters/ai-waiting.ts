/** A chat on the AI SDK whose calls wait for people: going on meanwhile, and resuming it. */

import type { ModelMessage, ToolApprovalResponse, ToolCallPart, ToolResultPart } from "ai";
import type { Call } from "../index.js";
import * as kit from "../kit.js";
import { callsOf, partsOf, resultParts, resultsIn, textOf, textOfResult } from "./ai-messages.js";

/**
 * The SDK makes a stored call only after an approval. One with this reason is not taken for a
 * decision, so the call meets whatever is in the ledger.
 */
const NO_DECISION = "Leeway has resumed the chat. This is no approval.";

export function isDecision({ reason }: ToolApprovalResponse): boolean {
  return reason !== NO_DECISION;
}

export function historyOf(messages: ModelMessage[]): kit.Entry[] {
  return messages.flatMap((message): kit.Entry[] => {
    if (message.role === "user") return [textOf(message)];
    if (message.role === "assistant") return callsOf(message);
    return resultParts(message).map((it) => ({ callId: it.toolCallId, text: textOfResult(it) }));
  });
}

/**
 * `messages` as a provider takes them. A call that they go past gets words in the place of its
 * result. A result that came after that, from a client's late approval, follows a copy of its call.
 */
export async function paired(
  messages: ModelMessage[],
  standInsFor: (history: kit.Entry[]) => Promise<Map<string, string>>,
): Promise<ModelMessage[]> {
  const inOrder = withCopiesOfLateCalls(messages);
  const end = inOrder.findLastIndex((message) => message.role === "user") + 1;
  const standIns = await standInsFor(historyOf(inOrder.slice(0, end)));
  if (standIns.size === 0) return inOrder;
  let awaited: Call[] = [];
  return inOrder.flatMap((message): ModelMessage[] => {
    const answered = resultsIn([message]);
    awaited = [...awaited, ...callsOf(message)].filter(({ id = "" }) => !answered.includes(id));
    if (message.role !== "user") return [message];
    const content = answers(awaited.splice(0), standIns);
    return content.length > 0 ? [{ role: "tool", content }, message] : [message];
  });
}

/** `messages`, with what makes the SDK carry on as `resumption` says. */
export function withResumption(
  messages: ModelMessage[],
  resumption: kit.Resumption,
): ModelMessage[] {
  const { standIns, note, calls } = resumption;
  const place = messages.findLastIndex((message) => message.role !== "tool");
  const answered = resultsIn(messages.slice(place));
  const reply = messages[place];
  const next = (reply ? callsOf(reply) : []).filter(({ id = "" }) => !answered.includes(id));
  const words = answers(next, standIns);
  if (!note) {
    const requests = next.flatMap(({ id }) => requestFor(id, messages) ?? []);
    return withToolParts(messages, words.length > 0 ? words : requests.map(leaveToMake));
  }
  const told: ModelMessage[] = [...withToolParts(messages, words), { role: "user", content: note }];
  if (calls.length === 0) return told;
  const requests = calls.map((call) => requestForAgain(call, messages));
  const content = [...calls.map(callPart), ...requests];
  return [
    ...told,
    { role: "assistant", content },
    { role: "tool", content: requests.map(leaveToMake) },
  ];
}

function withCopiesOfLateCalls(messages: ModelMessage[]): ModelMessage[] {
  const passed = new Map<string | undefined, Call>();
  let latest: Call[] = [];
  return messages.flatMap((message): ModelMessage[] => {
    if (message.role === "user") for (const call of latest.splice(0)) passed.set(call.id, call);
    for (const call of callsOf(message)) {
      latest.push(call);
      passed.delete(call.id);
    }
    const answered = resultsIn([message]);
    latest = latest.filter(({ id = "" }) => !answered.includes(id));
    const late = answered.flatMap((id) => passed.get(id) ?? []);
    if (message.role !== "tool" || late.length === 0) return [message];
    // Providers limit an id's length, and take none twice.
    const renamed = (id = "") => `late_${id.slice(-30)}`;
    const content = message.content.map((part) =>
      part.type === "tool-result" && passed.has(part.toolCallId)
        ? { ...part, toolCallId: renamed(part.toolCallId) }
        : part,
    );
    const copies = late.map((call) => callPart({ ...call, id: renamed(call.id) }));
    return [
      { role: "assistant", content: copies },
      { ...message, content },
    ];
  });
}

/** The SDK reads approvals from the last message alone, so any that are there stay in it. */
function withToolParts(
  messages: ModelMessage[],
  parts: (ToolResultPart | ToolApprovalResponse)[],
): ModelMessage[] {
  const last = messages.at(-1);
  if (parts.length === 0) return [...messages];
  if (last?.role !== "tool") return [...messages, { role: "tool", content: parts }];
  return [...messages.slice(0, -1), { ...last, content: [...last.content, ...parts] }];
}

function requestFor(callId: string | undefined, messages: ModelMessage[]) {
  const requests = messages.flatMap(partsOf).filter((it) => it.type === "tool-approval-request");
  return requests.findLast((it) => it.toolCallId === callId);
}

/** The first request has the input as it was before its schema changed it, which the SDK checks. */
function requestForAgain(call: Call & { id: string }, messages: ModelMessage[]) {
  const isSame = (it: Call) =>
    it.tool === call.tool && kit.asText(it.arguments) === kit.asText(call.arguments);
  const first = requestFor(messages.flatMap(callsOf).findLast(isSame)?.id, messages);
  return {
    ...first,
    type: "tool-approval-request" as const,
    approvalId: call.id,
    toolCallId: call.id,
  };
}

function leaveToMake({ approvalId }: { approvalId: string }): ToolApprovalResponse {
  return { type: "tool-approval-response", approvalId, approved: true, reason: NO_DECISION };
}

function callPart({ tool, arguments: input, id = "" }: Call): ToolCallPart {
  return { type: "tool-call", toolCallId: id, toolName: tool, input };
}

function answers(calls: Call[], standIns: Map<string, string>): ToolResultPart[] {
  return calls.flatMap(({ tool, id = "" }) => {
    const value = standIns.get(id);
    if (value === undefined) return [];
    return { type: "tool-result", toolCallId: id, toolName: tool, output: { type: "text", value } };
  });
}
