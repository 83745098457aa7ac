"""A Pydantic AI conversation whose calls wait for people: going on meanwhile, and resuming it."""

from collections.abc import Iterator, Sequence

from pydantic_ai.messages import (
    SYNTHESIZED_TOOL_RETURN_METADATA_KEY,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from leeway import Call, InvalidSetting, Supervisor
from leeway.adapters import kit


def resume(supervisor: Supervisor, messages: Sequence[ModelMessage]) -> list[ModelMessage] | None:
    """The `message_history` with which the agent acts on what people have decided.

    Run it with no prompt. It is None if nothing has been decided that the agent can act on.
    """
    return kit.run_sync(aresume(supervisor, messages))


async def aresume(
    supervisor: Supervisor, messages: Sequence[ModelMessage]
) -> list[ModelMessage] | None:
    """The same as `resume`."""
    id = next(filter(None, (it.conversation_id for it in reversed(messages))), None)
    if id is None and not kit.open_run(supervisor):
        raise InvalidSetting("`resume` needs messages with a `conversation_id`, or an open run")
    resumption = await kit.Adapter(supervisor).resumption(id or "", list(history_of(messages)))
    if resumption is None:
        return None
    parts: list[ModelRequestPart] = [
        ToolReturnPart(call.tool_name, resumption.stand_ins[call.tool_call_id], call.tool_call_id)
        for call in next_calls(messages)
        if call.tool_call_id in resumption.stand_ins
    ]
    if resumption.note:
        parts.append(UserPromptPart(resumption.note))
    calls = [ToolCallPart(it.tool, dict(it.arguments), it.id or "") for it in resumption.calls]
    added: list[ModelMessage] = [
        ModelRequest(parts, conversation_id=id),
        ModelResponse(calls, conversation_id=id),
    ]
    return [*messages, *(message for message in added if message.parts)]


def call_of(part: ToolCallPart) -> Call:
    return Call(part.tool_name, part.args_as_dict(), part.tool_call_id)


def next_calls(messages: Sequence[ModelMessage]) -> list[ToolCallPart]:
    """The calls of the last reply that have no result."""
    answered: set[str] = set()
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return [call for call in message.tool_calls if call.tool_call_id not in answered]
        answers = (it for it in message.parts if isinstance(it, ToolReturnPart | RetryPromptPart))
        answered.update(part.tool_call_id for part in answers)
    return []


def history_of(messages: Sequence[ModelMessage]) -> Iterator[kit.Entry]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield from map(call_of, message.tool_calls)
            continue
        for part in message.parts:
            if isinstance(part, UserPromptPart):
                yield part.content if isinstance(part.content, str) else ""
            elif isinstance(part, ToolReturnPart | RetryPromptPart) and not _is_made_up(part):
                yield kit.Result(part.tool_call_id, text_of(part))


def text_of(part: ToolReturnPart | RetryPromptPart) -> str:
    return part.content if isinstance(part.content, str) else ""


def _is_made_up(part: object) -> bool:
    """Pydantic AI gives words of its own to a call that a client's history has gone past."""
    metadata = getattr(part, "metadata", None)
    return isinstance(metadata, dict) and SYNTHESIZED_TOOL_RETURN_METADATA_KEY in metadata
