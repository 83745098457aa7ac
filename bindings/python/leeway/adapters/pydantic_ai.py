"""Pydantic AI: `Agent(model, capabilities=[LeewayCapability(supervisor)])`.

The run is the one that is open, or else the conversation. An approval is a deferred tool request.
At `stop`, the agent's run raises `LoopBlocked`.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    ApprovalRequired,
    DeferredToolResults,
    RunContext,
    ToolDefinition,
    ToolReturn,
    UserPromptNode,
)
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
from pydantic_core import to_json

from leeway import Inference, InvalidCall, NeedsReview, NotApplied, Refused, Reply, Supervisor
from leeway.adapters import kit
from leeway.adapters._pydantic_waiting import (
    aresume,
    call_of,
    history_of,
    next_calls,
    resume,
    text_of,
)

__all__ = ["LeewayCapability", "aresume", "resume"]


@dataclass
class LeewayCapability(AbstractCapability[Any]):
    """Loop checks, the journal, approvals and emulation.

    Args:
        labels: The run's labels, or a function that works them out from the `RunContext`.
    """

    supervisor: Supervisor
    labels: kit.Labels = field(default=None, kw_only=True)
    _stop: kit.Stop = field(default_factory=kit.Stop, init=False, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> "LeewayCapability":
        return replace(self)

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """Lets a new prompt follow calls that wait, which Pydantic AI would refuse."""
        is_prompt = isinstance(node, UserPromptNode) and node.user_prompt is not None
        if is_prompt and node.deferred_tool_results is None and (calls := next_calls(ctx.messages)):
            words = await self._adapter().stand_ins(_run_id(ctx), list(history_of(ctx.messages)))
            results: dict[str, Any] = {it.tool_call_id: words[it.tool_call_id] for it in calls}
            node.deferred_tool_results = DeferredToolResults(calls=results)
        return node

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        self._stop.raise_once()
        adapter = self._adapter()
        await adapter.before_model(_run_id(ctx), context=ctx)
        offered = request_context.model_request_parameters
        external = (tool.name for tool in offered.function_tools if tool.kind == "external")
        adapter.cannot_supervise(external, "it is run outside the agent")
        adapter.cannot_supervise((it.name for it in offered.output_tools), "it is an output")
        adapter.cannot_supervise((it.kind for it in offered.native_tools), "it is hosted")
        for part in request_context.messages[-1].parts:
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                async with adapter.hold(_run_id(ctx), context=ctx) as held:
                    await held.record_rejection(part.tool_call_id)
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
        adapter = self._adapter()
        adapter.offer({it.name: partial(_describe, ctx, it) for it in offered})

        def job(tool: str, arguments: dict[str, Any]) -> kit.Job | None:
            if (tool, arguments) == (call.tool_name, call.args_as_dict()):
                return _job(partial(handler, args))
            own = handler if tool == call.tool_name else None
            return _edited_job(ctx, tool, arguments, own)

        async with adapter.hold(_run_id(ctx), _turn(ctx.messages), context=ctx) as held:
            try:
                reply = await held.call(call_of(call), job, is_approved=ctx.tool_call_approved)
            except Exception as error:
                self._stop.note(error)
                _tell_the_model(error, held.run.id)
                raise
        self._stop.note(reply)
        return _with_notes(reply)

    def _adapter(self) -> kit.Adapter:
        return kit.Adapter(self.supervisor, labels=self.labels)


def _tell_the_model(error: Exception, run: str) -> None:
    review = error.review if isinstance(error, NeedsReview) else None
    if review and review.kind == "approval" and review.run == run:
        description = review.details.get("description")
        metadata = {"review": review.id, "description": description, "message": str(error)}
        raise ApprovalRequired(metadata) from error
    if isinstance(error, Refused):
        raise ToolFailed(kit.Notes.on(error).around(str(error))) from error
    if isinstance(error, ToolRetryError | ToolFailedError):
        part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
        if isinstance(part.content, str):
            part.content = kit.Notes.on(error).around(part.content)


def _job(run: Callable[[], Awaitable[Any]]) -> kit.Job:
    def explain(error: BaseException) -> BaseException:
        if isinstance(error, ToolRetryError | ToolFailedError):
            return error.__cause__ or error
        return NotApplied() if isinstance(error, ApprovalRequired) else error

    def read(result: Any) -> kit.Ending:
        return kit.Ending("done", result.return_value if isinstance(result, ToolReturn) else result)

    return kit.Job(run, read, explain)


def _edited_job(
    ctx: RunContext[Any],
    name: str,
    arguments: dict[str, Any],
    handler: Callable[[Any], Awaitable[Any]] | None,
) -> kit.Job | None:
    manager = ctx.tool_manager
    if manager is None or not manager.tools or name not in manager.tools:
        return None
    tool = manager.tools[name]
    try:
        args = tool.args_validator.validate_json(kit.as_text(arguments))
    except ValidationError as error:
        raise InvalidCall(f"`{name}` was not run: {error}") from error
    run = handler or partial(manager.toolset.call_tool, name, ctx=ctx, tool=tool)
    return _job(partial(run, args))


def _with_notes(reply: Reply) -> Any:
    """Text has its notes around it. Any other result stays as it is, and they follow it."""
    result = reply.result
    notes = kit.Notes.on(reply)
    if reply.source == "replayed":
        result = tool_return_content_ta.validate_json(to_json(result))
    if not notes:
        return result
    if isinstance(result, str):
        return notes.around(result)
    returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
    if isinstance(returned.return_value, str):
        return replace(returned, return_value=notes.around(returned.return_value))
    content = [returned.content] if isinstance(returned.content, str) else returned.content or []
    return replace(returned, content=[*content, notes.around("").strip()])


def _describe(ctx: RunContext[Any], tool: ToolDefinition) -> kit.Offer:
    metadata = tool.metadata or {}
    known = (ctx.tool_manager and ctx.tool_manager.tools) or {}
    hints = metadata.get("annotations")
    validator = known[tool.name].args_validator if tool.name in known else None
    return kit.Offer(
        tool.description or "",
        tool.parameters_json_schema,
        Inference.from_mcp_annotations(hints) if isinstance(hints, dict) else None,
        (lambda it: validator.validate_json(kit.as_text(it))) if validator else None,
        is_remote="annotations" in metadata,
    )


def _run_id(ctx: RunContext[Any]) -> str:
    return str(ctx.conversation_id or ctx.run_id)


def _turn(messages: Sequence[ModelMessage]) -> kit.Turn | None:
    for place, last in reversed(list(enumerate(messages))):
        if isinstance(last, ModelResponse):
            earlier = [entry for message in messages[:place] for entry in _summary(message)]
            return kit.Turn(earlier, last.text or "", list(map(call_of, last.tool_calls)))
    return None


def _summary(message: ModelMessage) -> Iterator[kit.Message]:
    if isinstance(message, ModelResponse):
        yield kit.from_model(message.text or "", has_calls=bool(message.tool_calls))
        return
    answers = [it for it in message.parts if isinstance(it, ToolReturnPart | RetryPromptPart)]
    yield from (kit.from_tool(part.tool_call_id, text_of(part)) for part in answers)
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            items = [part.content] if isinstance(part.content, str) else part.content
            content = [it.content if isinstance(it, TextContent) else it for it in items]
            # What a tool returns for the model to look at comes as a prompt, beside its result.
            yield kit.from_user(content, author="tool" if answers else None)
