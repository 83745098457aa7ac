"""Pydantic AI: `Agent(model, capabilities=[LeewayCapability(supervisor)])`.

The run is the one that is open, or else the conversation. An approval is a deferred tool request.
At `stop`, the agent's run raises `LoopBlocked`.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    TextContent,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
    tool_return_content_ta,
)

from leeway._call import Call, CallContext, Reply
from leeway._errors import InvalidCall, NeedsReview, NotApplied, Refused
from leeway._inference import Inference
from leeway._io import ASYNC, awaiting
from leeway._job import Job, done
from leeway._parts import fields_of
from leeway._supervisor import Supervisor
from leeway._tool import Offer
from leeway._values import Json, as_text, encode
from leeway.adapters import _bridge

__all__ = ["LeewayCapability"]


@dataclass
class LeewayCapability(AbstractCapability[Any]):
    """Loop checks, the journal, approvals and emulation."""

    supervisor: Supervisor
    _stop: _bridge.Stop = field(default_factory=_bridge.Stop, init=False, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> "LeewayCapability":
        return replace(self)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        self._stop.raise_once()
        offered = request_context.model_request_parameters
        external = (tool.name for tool in offered.function_tools if tool.kind == "external")
        self.supervisor._tools.refuse(external, "it is run outside the agent")
        self.supervisor._tools.refuse((it.name for it in offered.output_tools), "it is an output")
        self.supervisor._tools.refuse((it.kind for it in offered.native_tools), "it is hosted")
        denied = {
            part.tool_call_id
            for part in request_context.messages[-1].parts
            if isinstance(part, ToolReturnPart) and part.outcome == "denied"
        }
        if denied:
            async with _bridge.holding(ASYNC, self.supervisor, _run_id(ctx)) as held:
                await held.take_rejections(lambda review: review.details["call_id"] in denied)
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        offered = [*(ctx.tool_manager.tool_defs if ctx.tool_manager else ()), tool_def]
        self.supervisor._tools.adopt({it.name: partial(_describe, ctx, it) for it in offered})

        def job(context: CallContext, arguments: dict[str, Any]) -> Job | None:
            if (context.tool, arguments) == (call.tool_name, call.args_as_dict()):
                return _job(partial(handler, args))
            own = handler if context.tool == call.tool_name else None
            return _edited_job(ctx, context.tool, arguments, own)

        async with _bridge.holding(
            ASYNC, self.supervisor, _run_id(ctx), _turn(self.supervisor, ctx.messages)
        ) as held:
            try:
                reply = await held.call(_call_of(call), job, is_approved=ctx.tool_call_approved)
            except Exception as error:
                self._stop.note(error)
                _tell_the_model(error)
                raise
        self._stop.note(reply)
        return _with_notes(reply)


def _tell_the_model(error: Exception) -> None:
    if isinstance(error, NeedsReview) and error.review.kind == "approval":
        review = error.review
        metadata = {"review": review.id, "description": review.details.get("description")}
        raise ApprovalRequired(metadata) from error
    if isinstance(error, Refused):
        raise ToolFailed(_bridge.with_notes(error, str(error))) from error
    if isinstance(error, ToolRetryError | ToolFailedError):
        part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
        if isinstance(part.content, str):
            part.content = _bridge.with_notes(error, part.content)


def _job(run: Callable[[], Awaitable[Any]]) -> Job:
    def explain(error: BaseException) -> BaseException:
        if isinstance(error, ToolRetryError | ToolFailedError):
            return error.__cause__ or error
        return NotApplied() if isinstance(error, ApprovalRequired) else error

    return Job(
        awaiting(run),
        lambda result: done(result.return_value if isinstance(result, ToolReturn) else result),
        explain,
    )


def _edited_job(
    ctx: RunContext[Any],
    name: str,
    arguments: dict[str, Any],
    handler: Callable[[Any], Awaitable[Any]] | None,
) -> Job | None:
    manager = ctx.tool_manager
    if manager is None or not manager.tools or name not in manager.tools:
        return None
    tool = manager.tools[name]
    try:
        args = tool.args_validator.validate_json(as_text(arguments))
    except ValidationError as error:
        raise InvalidCall(f"`{name}` was not run: {error}") from error
    run = handler or partial(manager.toolset.call_tool, name, ctx=ctx, tool=tool)
    return _job(partial(run, args))


def _with_notes(reply: Reply) -> Any:
    """Text has its notes around it. Any other result stays as it is, and they follow it."""
    result = reply.result
    if reply.source == "replayed":
        result = tool_return_content_ta.validate_json(encode(result))
    if not (reply._before or reply._after):
        return result
    if isinstance(result, str):
        return reply._around(result)
    returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
    if isinstance(returned.return_value, str):
        return replace(returned, return_value=reply._around(returned.return_value))
    content = [returned.content] if isinstance(returned.content, str) else returned.content or []
    return replace(returned, content=[*content, reply._around("").strip()])


def _describe(ctx: RunContext[Any], tool: ToolDefinition) -> Offer:
    metadata, known = tool.metadata or {}, (ctx.tool_manager and ctx.tool_manager.tools) or {}
    hints = metadata.get("annotations")
    validator = known[tool.name].args_validator if tool.name in known else None
    return Offer(
        tool.description or "",
        tool.parameters_json_schema,
        Inference.from_mcp_annotations(hints) if isinstance(hints, dict) else None,
        partial(_converted, validator) if validator else None,
        is_remote="annotations" in metadata,
    )


def _converted(validator: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """A tool whose only parameter is a model is offered with that model's fields."""
    converted: dict[str, Any] = validator.validate_json(as_text(arguments))
    only = fields_of(*converted.values()) if len(converted) == 1 else None
    return only if only is not None and converted.keys().isdisjoint(arguments) else converted


def _run_id(ctx: RunContext[Any]) -> str:
    return str(ctx.conversation_id or ctx.run_id)


def _call_of(part: ToolCallPart) -> Call:
    return Call(part.tool_name, part.args_as_dict(), part.tool_call_id)


def _turn(supervisor: Supervisor, messages: Sequence[ModelMessage]) -> Json | None:
    for place, last in reversed(list(enumerate(messages))):
        if isinstance(last, ModelResponse):
            earlier = (entry for message in messages[:place] for entry in _summary(message))
            return _bridge.turn(
                supervisor, earlier, last.text or "", map(_call_of, last.tool_calls)
            )
    return None


def _summary(message: ModelMessage) -> Iterator[_bridge.Message]:
    if isinstance(message, ModelResponse):
        yield _bridge.reply(message.text or "", has_calls=bool(message.tool_calls))
        return
    answers = [it for it in message.parts if isinstance(it, ToolReturnPart | RetryPromptPart)]
    yield from (_bridge.result(part.tool_call_id) for part in answers)
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            # What a tool returns for the model to look at comes as a prompt, beside its result.
            yield _bridge.heard(_parts_of(part), author="tool" if answers else None)


def _parts_of(prompt: UserPromptPart) -> list[str | None]:
    items = [prompt.content] if isinstance(prompt.content, str) else prompt.content
    return _bridge.parts_of([it.content if isinstance(it, TextContent) else it for it in items])
