"""OpenAI Agents SDK: `supervise(supervisor, agent)`, or one tool.

The run is the one that is open, or else a new one for each `Runner.run`. An approval is one of the
SDK's own interruptions. At `stop`, the runner raises `LoopBlocked`.
"""

import copy
import inspect
import json
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from agents import Agent, AgentHooks, FunctionTool, Handoff, ModelBehaviorError, RunContextWrapper
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from leeway._call import Call, CallContext, running_call
from leeway._errors import InvalidSetting, NotApplied, Refused
from leeway._inference import Inference
from leeway._io import ASYNC
from leeway._job import Ending, Job, done
from leeway._records import Review
from leeway._signature import Signature
from leeway._supervisor import Supervisor
from leeway._tool import Offer
from leeway._values import Json, as_text
from leeway.adapters import _bridge
from leeway.adapters._agents_notes import Notes, as_message

__all__ = ["supervise"]

T = TypeVar("T", bound="Agent[Any] | FunctionTool")

_mcp_errors = ContextVar[list[str] | None]("leeway_mcp_errors", default=None)
"""Where the MCP call that is being made here reports that it failed."""


def supervise(supervisor: Supervisor, target: T) -> T:
    """Supervises an agent, with its MCP tools and the agents that it hands off to or uses as tools.

    It returns the agent. Given one function tool, it returns a supervised copy. Other kinds of tool
    are out of reach, and it is an error to declare or gate one.
    """
    if isinstance(target, FunctionTool):
        return cast(T, _Tools(supervisor).wrap([target], set())[0])
    if not isinstance(target, Agent):
        raise InvalidSetting("`supervise` takes an Agent or a FunctionTool")
    _take_in(supervisor, target, set())
    return cast(T, target)


def _take_in(supervisor: Supervisor, agent: Agent[Any], seen: set[int]) -> None:
    """Supervises whatever an agent can reach that is not supervised yet."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    if isinstance(agent.hooks, _Hooks):
        supervisor = agent.hooks.supervisor
    tools = _Tools(supervisor).wrap(agent.tools, seen)
    if any(new is not old for new, old in zip(tools, agent.tools, strict=True)):
        agent.tools = tools
    for other in agent.handoffs:
        name = Handoff.default_tool_name(other) if isinstance(other, Agent) else other.tool_name
        supervisor._tools.refuse([name], "it is a handoff")
        target = other if isinstance(other, Agent) else other._agent_ref and other._agent_ref()
        if isinstance(target, Agent):
            _take_in(supervisor, target, seen)
        elif isinstance(other, Handoff):
            _supervise_on_arrival(supervisor, other)
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(supervisor, agent.hooks)
        _follow_changes(agent, supervisor)


def _supervise_on_arrival(supervisor: Supervisor, handoff: Handoff[Any, Any]) -> None:
    """A handoff that was built by hand tells its agent only when it is taken."""
    choose = handoff.on_invoke_handoff

    async def arrive(context: RunContextWrapper[Any], arguments: str) -> Any:
        return supervise(supervisor, await choose(context, arguments))

    if getattr(choose, "__code__", None) is not arrive.__code__:
        handoff.on_invoke_handoff = arrive


@dataclass
class _Progress:
    """What is known of one `Runner.run`."""

    id: str = field(default_factory=partial(_bridge.new_id, "openai-agents"))
    earlier: list[_bridge.Message] = field(default_factory=list)
    turn: Json | None = None
    stop: _bridge.Stop = field(default_factory=_bridge.Stop)
    notes: Notes = field(default_factory=Notes)

    @classmethod
    def of(cls, context: RunContextWrapper[Any]) -> "_Progress":
        # The usage is the one object that the contexts of all hooks and tools share.
        return cast(_Progress, vars(context.usage).setdefault("_leeway", cls()))


class _Tools:
    """Tools that are offered together, so that a person may edit a call to one into another."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._plain: dict[str, FunctionTool] = {}

    def wrap(self, tools: Iterable[Any], seen: set[int]) -> list[Any]:
        tools, registry = list(tools), self._supervisor._tools
        others = (name for it in tools if not isinstance(it, FunctionTool) for name in _names(it))
        registry.refuse(others, "it is no function tool")
        wrapped = [self._wrap(it) if isinstance(it, FunctionTool) else it for it in tools]
        registry.adopt({name: partial(_describe, it) for name, it in self._plain.items()})
        for tool in tools:
            if isinstance(inner := getattr(tool, "_agent_instance", None), Agent):
                _take_in(self._supervisor, inner, seen)
        return wrapped

    def _wrap(self, tool: FunctionTool) -> FunctionTool:
        if isinstance(getattr(tool.on_invoke_tool, "__self__", None), _Invoker):
            return tool
        plain, wrapped = copy.copy(tool), copy.copy(tool)
        set_function_tool_failure_error_function(plain, partial(_failed, tool))
        if tool._mcp_server_ref:
            _watch_for_errors(tool._mcp_server_ref())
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
            gated = [] if held.run._wait else await held.gated([call])
            if gated and await held.run.arequest_approvals(gated):
                return True
        asks = own(context, arguments, id) if callable(own) else own
        return bool(await asks if inspect.isawaitable(asks) else asks)

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        progress, id = _Progress.of(context), context.tool_call_id
        async with _bridge.holding(ASYNC, self.supervisor, progress.id, progress.turn) as held:
            call = Call(self.tool.qualified_name, _parsed(arguments), id)
            is_approved = bool(context.is_tool_approved(call.tool, id))
            try:
                reply = await held.call(call, partial(self._job, context), is_approved=is_approved)
            except Refused as refusal:
                progress.stop.note(refusal)
                return as_message(context, _bridge.with_notes(refusal, str(refusal)))
        progress.stop.note(reply)
        return progress.notes.output(reply, self.tool, context)

    def _job(
        self, context: ToolContext[Any], call: CallContext, given: dict[str, Any]
    ) -> Job | None:
        tool = self.plain.get(call.tool)
        if tool is None:
            return None
        errors: list[str] = []

        async def invoke() -> Any:
            token = _mcp_errors.set(errors if tool._mcp_server_ref else None)
            try:
                return await tool.on_invoke_tool(context, as_text(given))
            finally:
                _mcp_errors.reset(token)

        return Job(invoke, lambda it: Ending("failed", errors[0]) if errors else done(it), _explain)


class _Hooks(AgentHooks[Any]):
    """Watches the transcript, and passes everything on to the agent's own hooks."""

    def __init__(self, supervisor: Supervisor, own: AgentHooks[Any] | None) -> None:
        self.supervisor, self._own = supervisor, own or AgentHooks()
        for name in ("on_start", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._own, name))

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        progress = _Progress.of(context)
        progress.stop.raise_once()
        progress.earlier = list(filter(None, map(_summary, input_items)))
        if any("result" in message for message in progress.earlier[-1:]):
            async with _bridge.holding(ASYNC, self.supervisor, progress.id) as held:
                await held.take_rejections(partial(_is_rejected, context))
        progress.notes.add_to(input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        progress, items = _Progress.of(context), response.output
        calls = [it for it in items if it.type == "function_call"]
        parts = [part for it in items if it.type == "message" for part in it.content]
        progress.turn = _bridge.turn(
            self.supervisor,
            progress.earlier,
            "\n".join(getattr(part, "text", "") for part in parts),
            # A handoff is a call too, but no result of it is ever seen here.
            (
                Call(it.name, _parsed(it.arguments), it.call_id)
                for it in calls
                if it.name in self.supervisor._tools
            ),
        )
        await self._own.on_llm_end(context, agent, response)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await _bridge.close(ASYNC, self.supervisor, _Progress.of(context).id)
        await self._own.on_end(context, agent, output)


def _follow_changes(agent: Agent[Any], supervisor: Supervisor) -> None:
    """Tools are listed anew for each turn. A subclass survives the clones that are made of it."""
    base = type(agent)

    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Any]:
        _take_in(supervisor, self, set())
        return await base.get_all_tools(self, run_context)

    async def get_mcp_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Any]:
        return _Tools(supervisor).wrap(await base.get_mcp_tools(self, run_context), set())

    members = {"get_all_tools": get_all_tools, "get_mcp_tools": get_mcp_tools}
    agent.__class__ = type(base.__name__, (base,), members)


def _watch_for_errors(server: Any) -> None:
    """The SDK passes on what an MCP result says, and drops its `isError`."""
    call_tool = server.call_tool

    async def watched(*args: Any, **kwargs: Any) -> Any:
        result, errors = await call_tool(*args, **kwargs), _mcp_errors.get()
        if errors is not None and result.model_dump(by_alias=True, exclude={"content"})["isError"]:
            errors.append("\n".join(getattr(part, "text", "") for part in result.content))
        return result

    if getattr(call_tool, "__code__", None) is not watched.__code__:
        server.call_tool = watched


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


def _describe(tool: FunctionTool) -> Offer:
    hints, function = tool.mcp_annotations, getattr(tool, "__wrapped__", None)
    evidence = hints.model_dump(by_alias=True, exclude_none=True) if hints else None
    return Offer(
        tool.description,
        tool.params_json_schema,
        None if evidence is None else Inference.from_mcp_annotations(evidence),
        Signature(function).converted if function else None,
        is_remote=tool._mcp_server_ref is not None,
    )


def _names(tool: Any) -> list[str]:
    """A hosted MCP server's tools are known only if they are listed."""
    allowed = getattr(tool, "tool_config", {}).get("allowed_tools") or []
    return [tool.name, *(allowed.get("tool_names", []) if isinstance(allowed, dict) else allowed)]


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
