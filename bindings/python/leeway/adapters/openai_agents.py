"""OpenAI Agents SDK: `supervise(adapter, agent)`, or one tool.

The run is the one that is open, or else a new one for each `Runner.run`. An approval is one of the
SDK's own interruptions. At `stop`, the runner raises `LoopBlocked`.
"""

import copy
import inspect
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast, overload

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    Handoff,
    ModelBehaviorError,
    RunContextWrapper,
    Runner,
    RunState,
)
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from leeway import Call, Inference, InvalidSetting, NotApplied, Refused, Run, Supervisor
from leeway.adapters import kit
from leeway.adapters._agents_notes import PendingNotes, as_message
from leeway.adapters._agents_waiting import (
    as_item,
    caller,
    history_of,
    next_calls,
    parsed,
    tool_of,
    with_stand_ins,
)

__all__ = ["resume", "supervise"]

T = TypeVar("T", bound="Agent[Any] | FunctionTool")

_mcp_errors = ContextVar[list[str] | None]("leeway_mcp_errors", default=None)
"""Where the MCP call that is being made here reports that it failed."""


def supervise(supervisor: Supervisor, target: T, *, labels: kit.Labels = None) -> T:
    """Supervises an agent, with its MCP tools and the agents that it hands off to or uses as tools.

    It returns the agent. Given one function tool, it returns a supervised copy. Other kinds of tool
    are out of reach, and it is an error to declare or gate one.

    Args:
        labels: The run's labels, or a function that works them out from the `RunContextWrapper`.
    """
    adapter = kit.Adapter(supervisor, labels=labels)
    if isinstance(target, FunctionTool):
        return cast(T, _Tools(adapter).wrap([target], set())[0])
    if not isinstance(target, Agent):
        raise InvalidSetting("`supervise` takes an Agent or a FunctionTool")
    _take_in(adapter, target, set())
    return cast(T, target)


@overload
async def resume(
    supervisor: Supervisor, agent: Agent[Any], stopped: RunState[Any, Any]
) -> RunState[Any, Any] | None: ...


@overload
async def resume(
    supervisor: Supervisor, agent: Agent[Any], stopped: Sequence[Any], *, context: Any = None
) -> list[Any] | None: ...


async def resume(
    supervisor: Supervisor, agent: Agent[Any], stopped: Any, *, context: Any = None
) -> Any:
    """The input for `Runner.run` with which `agent` acts on what people have decided.

    It is None if nothing has been decided that the agent can act on. The run must be open.

    Args:
        stopped: The state of an interrupted run, or else the conversation's items. Given items,
            it makes the decided calls, with `context`, and adds their results.
    """
    run = kit.open_run(supervisor)
    if run is None:
        raise InvalidSetting("`resume` needs the conversation's run: use `with supervisor.run(id)`")
    adapter = kit.Adapter(supervisor)
    if isinstance(stopped, RunState):
        return await _resumed_state(adapter, run, stopped)
    resumption = await adapter.resumption(run.id, list(history_of(stopped)))
    if resumption is None:
        return None
    items = with_stand_ins(stopped, resumption.stand_ins)
    if resumption.note:
        items += [{"role": "user", "content": resumption.note}, *map(as_item, resumption.calls)]
    if calls := next_calls(items):
        earlier = items[: items.index(calls[0])]
        result = await Runner.run(caller(agent, calls), earlier, context=context)
        items += [
            it.to_input_item() for it in result.new_items if it.type == "tool_call_output_item"
        ]
        _Progress.of(result.context_wrapper).notes.add_to(items)
    return items


async def _resumed_state(
    adapter: kit.Adapter, run: Run, state: RunState[Any, Any]
) -> RunState[Any, Any] | None:
    stopped = state.get_interruptions()
    calls = [
        Call(it.qualified_name or "", parsed(it.arguments or ""), it.call_id) for it in stopped
    ]
    resumption = await adapter.resumption(run.id, calls, is_in_place=True)
    if resumption is None:
        return None
    closed = await _closed_requests(run)
    answered = [item for item in stopped if item.call_id in closed]
    for item in answered:
        if words := resumption.stand_ins.get(item.call_id or ""):
            state.reject(item, rejection_message=words)
        else:
            state.approve(item)
    return state if answered else None


async def _closed_requests(run: Run) -> set[str]:
    """The ids of the calls whose review is over.

    The SDK makes such a call only if it is approved, and keeps that for good. It decides nothing,
    lest it approve a later request about the same call.
    """
    reviews = await kit.invoke(run.reviews)
    return {it.details.get("call_id") for it in reviews if it.status != "open"}


def _take_in(adapter: kit.Adapter, agent: Agent[Any], seen: set[int]) -> None:
    """Supervises whatever an agent can reach that is not supervised yet."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    if isinstance(agent.hooks, _Hooks):
        adapter = agent.hooks.adapter
    tools = _Tools(adapter).wrap(agent.tools, seen)
    if any(new is not old for new, old in zip(tools, agent.tools, strict=True)):
        agent.tools = tools
    for other in agent.handoffs:
        name = Handoff.default_tool_name(other) if isinstance(other, Agent) else other.tool_name
        adapter.cannot_supervise([name], "it is a handoff")
        target = other if isinstance(other, Agent) else other._agent_ref and other._agent_ref()
        if isinstance(target, Agent):
            _take_in(adapter, target, seen)
        elif isinstance(other, Handoff):
            _supervise_on_arrival(adapter, other)
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(adapter, agent.hooks)
        _follow_changes(agent, adapter)


def _supervise_on_arrival(adapter: kit.Adapter, handoff: Handoff[Any, Any]) -> None:
    """A handoff that was built by hand tells its agent only when it is taken."""
    choose = handoff.on_invoke_handoff

    async def arrive(context: RunContextWrapper[Any], arguments: str) -> Any:
        agent = await choose(context, arguments)
        _take_in(adapter, agent, set())
        return agent

    if getattr(choose, "__code__", None) is not arrive.__code__:
        handoff.on_invoke_handoff = arrive


@dataclass
class _Progress:
    """What is known of one `Runner.run`."""

    id: str = field(default_factory=lambda: f"openai-agents-{uuid.uuid4()}")
    earlier: list[kit.Message] = field(default_factory=list)
    turn: kit.Turn | None = None
    stop: kit.Stop = field(default_factory=kit.Stop)
    notes: PendingNotes = field(default_factory=PendingNotes)

    @classmethod
    def of(cls, context: RunContextWrapper[Any]) -> "_Progress":
        # The usage is the one object that the contexts of all hooks and tools share.
        return cast(_Progress, vars(context.usage).setdefault("_leeway", cls()))


class _Tools:
    """Tools that are offered together, so that a person may edit a call to one into another."""

    def __init__(self, adapter: kit.Adapter) -> None:
        self._adapter = adapter
        self._plain: dict[str, FunctionTool] = {}

    def wrap(self, tools: Iterable[Any], seen: set[int]) -> list[Any]:
        tools = list(tools)
        others = (name for it in tools if not isinstance(it, FunctionTool) for name in _names(it))
        self._adapter.cannot_supervise(others, "it is no function tool")
        wrapped = [self._wrap(it) if isinstance(it, FunctionTool) else it for it in tools]
        self._adapter.offer({name: partial(_describe, it) for name, it in self._plain.items()})
        for tool in tools:
            if isinstance(inner := getattr(tool, "_agent_instance", None), Agent):
                _take_in(self._adapter, inner, seen)
        return wrapped

    def _wrap(self, tool: FunctionTool) -> FunctionTool:
        if isinstance(getattr(tool.on_invoke_tool, "__self__", None), _Invoker):
            return tool
        plain = copy.copy(tool)
        set_function_tool_failure_error_function(plain, partial(_failed, tool))
        if tool._mcp_server_ref:
            _watch_for_errors(tool._mcp_server_ref())
        self._plain[tool.qualified_name] = plain
        invoker = _Invoker(self._adapter, tool, self._plain)
        wrapped = copy.copy(tool)
        wrapped.on_invoke_tool = invoker.invoke
        wrapped.needs_approval = invoker.needs_approval
        return wrapped


@dataclass
class _Invoker:
    adapter: kit.Adapter
    tool: FunctionTool
    plain: dict[str, FunctionTool]

    async def needs_approval(
        self, context: RunContextWrapper[Any], arguments: Any, id: str
    ) -> bool:
        progress = _Progress.of(context)
        async with self.adapter.hold(progress.id, progress.turn, context=context) as held:
            if await held.needs_approval(Call(self.tool.qualified_name, arguments, id)):
                return True
        own = self.tool.needs_approval
        asks = own(context, arguments, id) if callable(own) else own
        return bool(await asks if inspect.isawaitable(asks) else asks)

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        progress = _Progress.of(context)
        id = context.tool_call_id
        async with self.adapter.hold(progress.id, progress.turn, context=context) as held:
            call = Call(self.tool.qualified_name, parsed(arguments), id)
            is_approved = bool(context.is_tool_approved(call.tool, id))
            is_approved = is_approved and id not in await _closed_requests(held.run)
            try:
                reply = await held.call(call, partial(self._job, context), is_approved=is_approved)
            except Refused as refusal:
                progress.stop.note(refusal)
                return as_message(context, kit.Notes.on(refusal).around(str(refusal)))
        progress.stop.note(reply)
        return progress.notes.output(reply, self.tool, context)

    def _job(self, context: ToolContext[Any], name: str, given: dict[str, Any]) -> kit.Job | None:
        tool = self.plain.get(name)
        if tool is None:
            return None
        errors: list[str] = []

        async def invoke() -> Any:
            token = _mcp_errors.set(errors if tool._mcp_server_ref else None)
            try:
                return await tool.on_invoke_tool(context, kit.as_text(given))
            finally:
                _mcp_errors.reset(token)

        def read(result: Any) -> kit.Ending:
            return kit.Ending("failed", errors[0]) if errors else kit.Ending("done", result)

        return kit.Job(invoke, read, _explain)


class _Hooks(AgentHooks[Any]):
    """Watches the transcript, and passes everything on to the agent's own hooks."""

    def __init__(self, adapter: kit.Adapter, own: AgentHooks[Any] | None) -> None:
        self.adapter = adapter
        self._own = own or AgentHooks()
        for name in ("on_start", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._own, name))

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        progress = _Progress.of(context)
        progress.stop.raise_once()
        await self.adapter.before_model(progress.id, context=context)
        if stand_ins := await self.adapter.stand_ins(progress.id, list(history_of(input_items))):
            input_items[:] = with_stand_ins(input_items, stand_ins)
        progress.earlier = list(filter(None, map(_summary, input_items)))
        if input_items and input_items[-1].get("type", "").endswith("_call_output"):
            async with self.adapter.hold(progress.id, context=context) as held:
                for call_id in _rejected(context, input_items):
                    await held.record_rejection(call_id)
        progress.notes.add_to(input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        progress = _Progress.of(context)
        items = response.output
        calls = [it for it in items if it.type == "function_call"]
        parts = [part for it in items if it.type == "message" for part in it.content]
        # A handoff is a call too, but no result of it is ever seen here.
        calls = [it for it in calls if self.adapter.knows(it.name)]
        progress.turn = kit.Turn(
            progress.earlier,
            "\n".join(getattr(part, "text", "") for part in parts),
            [Call(it.name, parsed(it.arguments), it.call_id) for it in calls],
        )
        await self._own.on_llm_end(context, agent, response)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await self.adapter.close(_Progress.of(context).id)
        await self._own.on_end(context, agent, output)


def _follow_changes(agent: Agent[Any], adapter: kit.Adapter) -> None:
    """Tools are listed anew for each turn. A subclass survives the clones that are made of it."""
    base = type(agent)

    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Any]:
        _take_in(adapter, self, set())
        return await base.get_all_tools(self, run_context)

    async def get_mcp_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Any]:
        return _Tools(adapter).wrap(await base.get_mcp_tools(self, run_context), set())

    members = {"get_all_tools": get_all_tools, "get_mcp_tools": get_mcp_tools}
    agent.__class__ = type(base.__name__, (base,), members)


def _watch_for_errors(server: Any) -> None:
    """The SDK passes on what an MCP result says, and drops its `isError`."""
    call_tool = server.call_tool

    async def watched(*args: Any, **kwargs: Any) -> Any:
        result = await call_tool(*args, **kwargs)
        errors = _mcp_errors.get()
        if errors is not None and result.model_dump(by_alias=True, exclude={"content"})["isError"]:
            errors.append("\n".join(getattr(part, "text", "") for part in result.content))
        return result

    if getattr(call_tool, "__code__", None) is not watched.__code__:
        server.call_tool = watched


async def _failed(tool: FunctionTool, context: RunContextWrapper[Any], error: Exception) -> Any:
    """The SDK turns an exception into a result, which must not be recorded as one."""
    kit.note_tool_error(error)
    return await maybe_invoke_function_tool_failure_error_function(
        function_tool=tool, context=context, error=error
    )


def _explain(error: BaseException) -> BaseException:
    is_unfit = isinstance(error, ModelBehaviorError) and str(error).startswith("Invalid JSON input")
    return NotApplied() if is_unfit else error


def _describe(tool: FunctionTool) -> kit.Offer:
    hints = tool.mcp_annotations
    evidence = hints.model_dump(by_alias=True, exclude_none=True) if hints else None
    return kit.Offer(
        tool.description,
        tool.params_json_schema,
        None if evidence is None else Inference.from_mcp_annotations(evidence),
        is_remote=tool._mcp_server_ref is not None,
        function=getattr(tool, "__wrapped__", None),
    )


def _names(tool: Any) -> list[str]:
    """A hosted MCP server's tools are known only if they are listed."""
    allowed = getattr(tool, "tool_config", {}).get("allowed_tools") or []
    return [tool.name, *(allowed.get("tool_names", []) if isinstance(allowed, dict) else allowed)]


def _rejected(context: RunContextWrapper[Any], items: list[Any]) -> Iterator[str]:
    for call in (item for item in items if item.get("type") == "function_call"):
        if context.is_tool_approved(tool_of(call), call["call_id"]) is False:
            yield call["call_id"]


def _summary(item: dict[str, Any]) -> kit.Message | None:
    kind = item.get("type", "")
    content = item.get("content") or ""
    if kind.endswith("_call_output") and "call_id" in item:
        output = item.get("output")
        return kit.from_tool(item["call_id"], output if isinstance(output, str) else "")
    if kind == "function_call" or item.get("role") == "assistant":
        parts = [content] if isinstance(content, str) else [it.get("text") for it in content]
        return kit.from_model("\n".join(filter(None, parts)), has_calls=kind == "function_call")
    return kit.from_user(content, name=item.get("name")) if item.get("role") == "user" else None
