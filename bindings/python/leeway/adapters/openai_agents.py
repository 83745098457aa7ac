"""OpenAI Agents SDK: `supervise(supervisor, agent)`, or one tool.

The run is the one that is open, or else a new one for each `Runner.run`. An approval is one of the
SDK's own interruptions. At `stop`, the runner raises `LoopBlocked`.
"""

import copy
import inspect
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from agents import Agent, AgentHooks, FunctionTool, ModelBehaviorError, RunContextWrapper
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from leeway._call import Call, CallContext, running_call
from leeway._errors import InvalidSetting, NotApplied, Refused
from leeway._flow import Job
from leeway._inference import Inference
from leeway._io import ASYNC, awaiting
from leeway._records import Review
from leeway._supervisor import Supervisor
from leeway._tool import ToolOptions
from leeway._values import Json, as_text
from leeway.adapters import _bridge

__all__ = ["supervise"]

T = TypeVar("T", bound="Agent[Any] | FunctionTool")


def supervise(supervisor: Supervisor, target: T) -> T:
    """Supervises an agent, with its MCP tools and the agents in its `handoffs`, and returns it.

    Given one function tool, it returns a supervised copy. Hosted tools run at the provider, and
    are out of reach.
    """
    if isinstance(target, FunctionTool):
        return cast(T, _Tools(supervisor).wrap([target])[0])
    if not isinstance(target, Agent):
        raise InvalidSetting("`supervise` takes an Agent or a FunctionTool")
    if not isinstance(target.hooks, _Hooks):
        tools = _Tools(supervisor)
        target.tools, target.hooks = tools.wrap(target.tools), _Hooks(supervisor, target.hooks)
        if target.mcp_servers:
            _wrap_mcp_tools(target, tools)
        for other in target.handoffs:
            if isinstance(other, Agent):
                supervise(supervisor, other)
    return cast(T, target)


@dataclass
class _Progress:
    """What is known of one `Runner.run`."""

    id: str = field(default_factory=partial(_bridge.new_id, "openai-agents"))
    earlier: list[_bridge.Message] = field(default_factory=list)
    turn: Json | None = None
    stop: _bridge.Stop = field(default_factory=_bridge.Stop)

    @classmethod
    def of(cls, context: RunContextWrapper[Any]) -> "_Progress":
        # The usage is the one object that the contexts of all hooks and tools share.
        return cast(_Progress, vars(context.usage).setdefault("_leeway", cls()))


class _Tools:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._plain: dict[str, FunctionTool] = {}

    def wrap(self, tools: Iterable[Any]) -> list[Any]:
        wrapped = [self._wrap(it) if isinstance(it, FunctionTool) else it for it in tools]
        self._supervisor._adopt({name: partial(_describe, it) for name, it in self._plain.items()})
        return wrapped

    def _wrap(self, tool: FunctionTool) -> FunctionTool:
        if isinstance(getattr(tool.on_invoke_tool, "__self__", None), _Invoker):
            return tool
        plain, wrapped = copy.copy(tool), copy.copy(tool)
        set_function_tool_failure_error_function(plain, partial(_failed, tool))
        self._plain[tool.qualified_name] = plain
        invoker = _Invoker(self._supervisor, tool, self._plain)
        wrapped.on_invoke_tool, wrapped.needs_approval = invoker.invoke, invoker.needs_approval
        return wrapped


@dataclass
class _Invoker:
    supervisor: Supervisor
    tool: FunctionTool
    plain: dict[str, FunctionTool]

    async def needs_approval(
        self, context: RunContextWrapper[Any], arguments: Any, id: str
    ) -> bool:
        progress, own = _Progress.of(context), self.tool.needs_approval
        async with _bridge.holding(ASYNC, self.supervisor, progress.id, progress.turn) as held:
            call = Call(self.tool.qualified_name, arguments, id)
            if not held.run._wait and await held.run.arequest_approvals([call]):
                return True
        asks = own(context, arguments, id) if callable(own) else own
        return bool(await asks if inspect.isawaitable(asks) else asks)

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        progress, id = _Progress.of(context), context.tool_call_id
        async with _bridge.holding(ASYNC, self.supervisor, progress.id, progress.turn) as held:
            call = Call(self.tool.qualified_name, _parsed(arguments), id)
            if context.is_tool_approved(call.tool, id):
                call = await held.take_approval(call)
            try:
                reply = await held.call(call, partial(self._job, context))
            except Refused as refusal:
                progress.stop.note(refusal)
                return _bridge.with_notes(refusal, str(refusal))
        progress.stop.note(reply)
        is_plain = reply.source == "tool" and not (reply.alarm or reply.edited)
        return reply.result if is_plain else reply.text

    def _job(self, context: ToolContext[Any], call: CallContext) -> Job | None:
        tool = self.plain.get(call.tool)
        if tool is None:
            return None
        invoke = partial(tool.on_invoke_tool, context, as_text(call.arguments))
        return Job(awaiting(invoke), explain=_explain)


class _Hooks(AgentHooks[Any]):
    """Watches the transcript, and passes everything on to the agent's own hooks."""

    def __init__(self, supervisor: Supervisor, own: AgentHooks[Any] | None) -> None:
        self._supervisor, self._own = supervisor, own or AgentHooks()
        for name in ("on_start", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._own, name))

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        progress = _Progress.of(context)
        progress.stop.raise_once()
        progress.earlier = list(filter(None, map(_summary, input_items)))
        if any("result" in message for message in progress.earlier[-1:]):
            async with _bridge.holding(ASYNC, self._supervisor, progress.id) as held:
                await held.take_rejections(partial(_is_rejected, context))
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        progress, items = _Progress.of(context), response.output
        calls = [it for it in items if it.type == "function_call"]
        parts = [part for it in items if it.type == "message" for part in it.content]
        progress.turn = _bridge.turn(
            progress.earlier,
            "\n".join(getattr(part, "text", "") for part in parts),
            # A handoff is a call too, but no result of it is ever seen here.
            (
                Call(it.name, _parsed(it.arguments), it.call_id)
                for it in calls
                if it.name in self._supervisor._tools
            ),
        )
        await self._own.on_llm_end(context, agent, response)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await _bridge.close(ASYNC, self._supervisor, _Progress.of(context).id)
        await self._own.on_end(context, agent, output)


def _wrap_mcp_tools(agent: Agent[Any], tools: _Tools) -> None:
    """They are listed anew for each turn. A subclass survives the clones that the runner makes."""
    base = type(agent)

    async def get_mcp_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Any]:
        return tools.wrap(await base.get_mcp_tools(self, run_context))

    agent.__class__ = type(base.__name__, (base,), {"get_mcp_tools": get_mcp_tools})


async def _failed(tool: FunctionTool, context: RunContextWrapper[Any], error: Exception) -> Any:
    """The SDK turns an exception into a result, which must not be sealed as one."""
    call = running_call.get()
    if call and call._raised is None:
        call._raised = error
    return await maybe_invoke_function_tool_failure_error_function(
        function_tool=tool, context=context, error=error
    )


def _explain(error: BaseException) -> BaseException:
    is_unfit = isinstance(error, ModelBehaviorError) and str(error).startswith("Invalid JSON input")
    return NotApplied() if is_unfit else error


def _describe(tool: FunctionTool) -> ToolOptions:
    options = ToolOptions(description=tool.description, schema=tool.params_json_schema)
    if tool.mcp_annotations:
        hints = tool.mcp_annotations.model_dump(by_alias=True, exclude_none=True)
        options["inferred"] = Inference.from_mcp_annotations(hints)
    return options


def _is_rejected(context: RunContextWrapper[Any], review: Review) -> bool:
    return context.is_tool_approved(str(review.tool), review.details["call_id"]) is False


def _parsed(arguments: str) -> Any:
    """Text that is not JSON stays text, and is refused as such."""
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def _summary(item: dict[str, Any]) -> _bridge.Message | None:
    kind, parts = item.get("type", ""), _bridge.parts_of(item.get("content"))
    if kind.endswith("_call_output") and "call_id" in item:
        return _bridge.result(item["call_id"])
    if kind == "function_call" or item.get("role") == "assistant":
        return _bridge.reply("\n".join(filter(None, parts)), has_calls=kind == "function_call")
    return _bridge.heard(parts, name=item.get("name")) if item.get("role") == "user" else None
