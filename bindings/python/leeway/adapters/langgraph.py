"""LangGraph: a tool node, wrapped tools and a node wrapper.

The run is the one that is open, or else the thread. Reviews are interrupts. Each takes `labels`: the
run's labels, or a function that works them out from the graph's `Runtime`.
"""

import copy
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from leeway import Alarm, Supervisor
from leeway.adapters import _langchain_tools, kit
from leeway.adapters._interrupts import current_node
from leeway.adapters._langchain_messages import NOTE, as_chat, call_of, last_turn, messages_of
from leeway.adapters._langchain_tools import adapter_for, run_id
from leeway.adapters._langchain_waiting import aresume, resume, with_stand_ins

__all__ = ["LeewayToolNode", "aresume", "resume", "supervise_node", "supervise_tools"]

F = TypeVar("F", bound=Callable[..., Any])


class LeewayToolNode(ToolNode):
    """A `ToolNode` whose calls are supervised. A turn's approvals are one interrupt."""

    def __init__(
        self,
        supervisor: Supervisor,
        tools: Sequence[Any],
        *,
        labels: kit.Labels = None,
        **options: Any,
    ) -> None:
        super().__init__(
            tools,
            wrap_tool_call=lambda *call: kit.run_sync(self._wrap(*call)),
            awrap_tool_call=self._wrap,
            **options,
        )
        self._adapter = adapter_for(supervisor, labels)
        _langchain_tools.offer(self._adapter, self.tools_by_name.values())

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        run = partial(super().invoke, input, config, **kwargs)
        return kit.run_sync(self._turn(input, run))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._turn(input, partial(super().ainvoke, input, config, **kwargs))

    async def _turn(self, input: Any, run: Callable[[], Any]) -> Any:
        is_sent = isinstance(input, dict) and "tool_call" in input
        messages = messages_of(input["state"] if is_sent else input, self._messages_key)
        turn = last_turn(messages)
        async with self._adapter.hold(run_id(messages), turn, current_node()) as held:
            await held.interrupt_for(map(call_of, self._parse_input(input)[0]))
            return await kit.invoke(run)

    async def _wrap(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        messages = messages_of(request.state, self._messages_key)
        return await _langchain_tools.wrap_tool_call(
            self._adapter, request, handler, run_id(messages), messages
        )


def supervise_tools(
    supervisor: Supervisor, tools: Iterable[Any], *, labels: kit.Labels = None
) -> list[BaseTool]:
    """Copies of `tools` whose calls are supervised, for a node of your own.

    They see no transcript. Prefer `LeewayToolNode`, which does.
    """
    plain = {it.name: it for it in (t if isinstance(t, BaseTool) else as_tool(t) for t in tools)}
    adapter = adapter_for(supervisor, labels)
    _langchain_tools.offer(adapter, plain.values())
    return [_supervised(adapter, tool, plain) for tool in plain.values()]


def supervise_node(
    supervisor: Supervisor,
    node: F,
    *,
    retry_node: str | None = None,
    messages_key: str = "messages",
    labels: kit.Labels = None,
) -> F:
    """Wraps a node, sync or async, so that a decorated tool in it runs once, however often it does.

    If the state's messages end in a loop, the node is given the advice as one more message. With
    `retry_node` it is skipped instead, and the graph goes there. At `stop` it is skipped, and the
    last message says why.

    Wrap the node that calls the model, too. It then does not run while the run is paused, and a
    call that the conversation has gone past is shown to it with words in the place of a result.
    """
    adapter = adapter_for(supervisor, labels)

    async def supervised(state: Any, *args: Any, **kwargs: Any) -> Any:
        messages = messages_of(state, messages_key)
        id = run_id(messages)
        await adapter.before_model(id)
        if valid := await with_stand_ins(adapter, id, messages):
            messages = valid
            state = _with_messages(state, messages_key, valid)
        alarm = await _alarm_at_end(adapter, messages)
        if alarm and alarm.level == "stop":
            return {messages_key: [AIMessage(alarm.advice, name=NOTE)]}
        if alarm:
            note = HumanMessage(alarm.advice, name=NOTE)
            if retry_node:
                return Command(update={messages_key: [note]}, goto=retry_node)
            state = _with_messages(state, messages_key, [*messages, note])
        async with adapter.hold(id, node=current_node()):
            return await kit.invoke(partial(node, state, *args, **kwargs))

    def call(state: Any, *args: Any, **kwargs: Any) -> Any:
        return kit.run_sync(supervised(state, *args, **kwargs))

    return cast(F, functools.wraps(node)(supervised if kit.is_async(node) else call))


async def _alarm_at_end(adapter: kit.Adapter, messages: Sequence[BaseMessage]) -> Alarm | None:
    if not messages or messages[-1].name == NOTE:
        return None
    return await adapter.alarm_at_end([as_chat(it) for it in messages if it.name != NOTE])


def _with_messages(state: Any, key: str, messages: list[BaseMessage]) -> Any:
    if isinstance(state, list):
        return messages
    if isinstance(state, Mapping):
        return {**state, key: messages}
    state = copy.copy(state)
    setattr(state, key, messages)
    return state


def _supervised(adapter: kit.Adapter, tool: BaseTool, plain: Mapping[str, BaseTool]) -> BaseTool:
    async def supervise(method: str, given: Any, *args: Any, **kwargs: Any) -> Any:
        named = given if isinstance(given, dict) else dict(zip(tool.args, [given], strict=False))
        # What the graph injects, such as its state, is not the model's and is never stored.
        injected = {} if isinstance(tool.args_schema, dict) else _without(named, tool.args)
        call = ToolCall(
            name=tool.name, args=_without(named, injected), id=kwargs.get("tool_call_id")
        )

        def bind(chosen: BaseTool, arguments: dict[str, Any]) -> Callable[[], Any]:
            return partial(getattr(chosen, method), {**arguments, **injected}, *args, **kwargs)

        async with adapter.hold(run_id(()), node=current_node()) as held:
            if call["id"]:
                await held.interrupt_for([call_of(call)], is_concurrent=True)
            return await _langchain_tools.answer(held, call, plain, bind)

    def run(_: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return kit.run_sync(supervise("run", tool_input, *args, **kwargs))

    async def arun(_: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await supervise("arun", tool_input, *args, **kwargs)

    # A subclass keeps all that LangGraph reads from a tool to inject its arguments.
    wrapped = tool.model_copy()
    members = {"run": run, "arun": arun, "__module__": __name__}
    object.__setattr__(wrapped, "__class__", type(type(tool).__name__, (type(tool),), members))
    return wrapped


def _without(arguments: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in names}
