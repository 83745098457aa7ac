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
)

from leeway._call import Call, CallContext, Reply
from leeway._errors import InvalidCall, NeedsReview, NotApplied, Refused
from leeway._flow import Job, done
from leeway._inference import Inference
from leeway._io import ASYNC, awaiting
from leeway._supervisor import Supervisor
from leeway._tool import ToolOptions
from leeway._values import Json, as_text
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
        self.supervisor._adopt({tool.name: partial(_describe, tool) for tool in offered})
        asked = _call_of(call)

        def job(context: CallContext) -> Job | None:
            if (context.tool, context.arguments) == (call.tool_name, call.args_as_dict()):
                return _job(partial(handler, args))
            return _edited_job(ctx, context, handler if context.tool == call.tool_name else None)

        async with _bridge.holding(
            ASYNC, self.supervisor, _run_id(ctx), _turn(ctx.messages)
        ) as held:
            try:
                if ctx.tool_call_approved:
                    asked = await held.take_approval(asked)
                reply = await held.call(asked, job)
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
    ctx: RunContext[Any], context: CallContext, handler: Callable[[Any], Awaitable[Any]] | None
) -> Job | None:
    manager = ctx.tool_manager
    if manager is None or not manager.tools or context.tool not in manager.tools:
        return None
    tool = manager.tools[context.tool]
    try:
        args = tool.args_validator.validate_json(as_text(context.arguments))
    except ValidationError as error:
        raise InvalidCall(f"`{context.tool}` was not run: {error}") from error
    run = handler or partial(manager.toolset.call_tool, context.tool, ctx=ctx, tool=tool)
    return _job(partial(run, args))


def _with_notes(reply: Reply) -> Any:
    result = reply.result
    if not (reply.alarm or reply.edited):
        return result
    if isinstance(result, ToolReturn):
        return replace(result, return_value=reply._around(as_text(result.return_value)))
    return reply.text


def _describe(tool: ToolDefinition) -> ToolOptions:
    options = ToolOptions(description=tool.description or "", schema=tool.parameters_json_schema)
    hints = (tool.metadata or {}).get("annotations")
    if isinstance(hints, dict):
        options["inferred"] = Inference.from_mcp_annotations(hints)
    return options


def _run_id(ctx: RunContext[Any]) -> str:
    return str(ctx.conversation_id or ctx.run_id)


def _call_of(part: ToolCallPart) -> Call:
    return Call(part.tool_name, part.args_as_dict(), part.tool_call_id)


def _turn(messages: Sequence[ModelMessage]) -> Json | None:
    for place, last in reversed(list(enumerate(messages))):
        if isinstance(last, ModelResponse):
            earlier = (entry for message in messages[:place] for entry in _summary(message))
            return _bridge.turn(earlier, last.text or "", map(_call_of, last.tool_calls))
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
