"""LangChain's messages, as Leeway reads and writes them."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from leeway import Alarm, Call, Quote, Reply, prune_context
from leeway.adapters import kit

NOTE = "leeway"
"""The name on Leeway's own messages, and its key in a message's metadata."""

_PACKED = "langgraph_output"


def messages_of(state: Any, key: str = "messages") -> list[BaseMessage]:
    found: Any = state
    if not isinstance(state, list):
        found = state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)
    return [message for message in found or () if isinstance(message, BaseMessage)]


def call_of(call: ToolCall) -> Call:
    return Call(call["name"], call["args"], call["id"])


def last_turn(messages: Sequence[BaseMessage]) -> kit.Turn | None:
    places = [place for place, message in enumerate(messages) if isinstance(message, AIMessage)]
    if not places:
        return None
    last: Any = messages[places[-1]]
    earlier = list(filter(None, map(_summary, messages[: places[-1]])))
    return kit.Turn(earlier, last.text, list(map(call_of, last.tool_calls)))


def as_chat(message: BaseMessage) -> dict[str, Any]:
    """In OpenAI's shape, one for one."""
    role = {"ai": "assistant", "human": "user", "tool": "tool"}.get(message.type, "system")
    chat: dict[str, Any] = {"role": role, "content": message.content}
    if isinstance(message, ToolMessage):
        chat["tool_call_id"] = message.tool_call_id
    elif isinstance(message, AIMessage) and message.tool_calls:
        chat["tool_calls"] = [
            {"id": it["id"], "function": {"name": it["name"], "arguments": kit.as_text(it["args"])}}
            for it in message.tool_calls
        ]
    return chat


def pruned(messages: Sequence[Any], max_tokens: int) -> list[Any]:
    chats = prune_context(list(map(as_chat, messages)), max_tokens)
    return [
        it if chat["content"] == it.content else it.model_copy(update={"content": chat["content"]})
        for it, chat in zip(messages, chats, strict=True)
    ]


def alarm_on(message: BaseMessage) -> Alarm | None:
    fields = message.response_metadata.get(NOTE) if isinstance(message, ToolMessage) else None
    if not fields:
        return None
    return Alarm(**{**fields, "evidence": [Quote(**it) for it in fields.get("evidence", ())]})


def ending_of(output: Any) -> kit.Ending:
    """What a tool node's output leaves in the journal: its content, unless there is more to it."""
    if isinstance(output, ToolMessage):
        if output.status == "error":
            return kit.Ending("failed", output.text)
        if output.artifact is None:
            return kit.Ending("done", output.content)
    elif not _is_for_the_graph(output):
        return kit.Ending("done", output)
    texts: list[str] = []

    def anonymous(message: ToolMessage) -> ToolMessage:
        texts.append(message.text)
        return message.model_copy(update={"tool_call_id": "", "id": None})

    try:
        kind, packed = JsonPlusSerializer().dumps_typed(_each_message(output, anonymous))
    except TypeError as error:
        raise ValueError(error) from error
    return kit.Ending(
        "done", {"content": "\n".join(texts), _PACKED: [kind, base64.b64encode(packed).decode()]}
    )


def output_of(reply: Reply, call: ToolCall, *, with_advice: bool) -> Any:
    """What the tool node returns for a call."""
    output = reply.result
    notes = kit.Notes.on(reply)
    if notes.alarm and not with_advice:
        notes = replace(notes, after=notes.after.replace(f"\n\n{notes.alarm.advice}", "", 1))
    if reply.source != "tool" and isinstance(output, dict) and _PACKED in output:
        kind, packed = output[_PACKED]
        output = JsonPlusSerializer().loads_typed((kind, base64.b64decode(packed)))
    elif not _is_for_the_graph(output):
        output = ToolMessage(output if _is_blocks(output) else kit.as_text(output), tool_call_id="")

    def noted(message: ToolMessage) -> ToolMessage:
        content: Any = message.content
        if isinstance(content, str):
            content = notes.around(content)
        else:
            content = [*_blocks(notes.before), *content, *_blocks(notes.after)]
        fields = {
            "content": content,
            "name": call["name"],
            "tool_call_id": message.tool_call_id or call["id"],
            "response_metadata": message.response_metadata | _metadata(reply.alarm),
        }
        return message.model_copy(update=fields)

    return _each_message(output, noted)


def refusal(error: Exception, call: ToolCall) -> ToolMessage:
    notes = kit.Notes.on(error)
    return ToolMessage(
        notes.around(str(error)),
        name=call["name"],
        tool_call_id=call["id"],
        status="error",
        response_metadata=_metadata(notes.alarm),
    )


def _summary(message: BaseMessage) -> kit.Message | None:
    if isinstance(message, AIMessage):
        return kit.from_model(message.text, has_calls=bool(message.tool_calls))
    if isinstance(message, ToolMessage):
        return kit.from_tool(message.tool_call_id, message.text)
    if not isinstance(message, HumanMessage):
        return None
    is_added = message.name == NOTE or "lc_source" in message.additional_kwargs
    return kit.from_user(message.content, name=message.name, author="runtime" if is_added else None)


def _is_for_the_graph(output: Any) -> bool:
    first = output[0] if isinstance(output, list) and output else output
    return isinstance(first, ToolMessage | Command)


def _is_blocks(output: Any) -> bool:
    kinds = ("text", "image", "image_url", "file")
    is_list = isinstance(output, list) and bool(output)
    return is_list and all(isinstance(it, dict) and it.get("type") in kinds for it in output)


def _each_message(output: Any, change: Any) -> Any:
    if isinstance(output, ToolMessage):
        return change(output)
    if isinstance(output, list):
        return [_each_message(item, change) for item in output]
    if isinstance(output, Command) and isinstance(output.update, dict):
        update = {key: _each_message(value, change) for key, value in output.update.items()}
        return replace(output, update=update)
    return output


def _blocks(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text.strip()}] if text else []


def _metadata(alarm: Alarm | None) -> dict[str, Any]:
    # A checkpoint may be read by an earlier release, which takes no `ongoing`.
    return {NOTE: {k: v for k, v in asdict(alarm).items() if k != "ongoing"}} if alarm else {}
