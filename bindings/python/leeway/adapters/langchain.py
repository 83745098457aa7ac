"""LangChain: `create_agent(model, tools, middleware=[LeewayMiddleware(supervisor)])`."""

import uuid
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Literal

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt.tool_node import ToolCallRequest
from typing_extensions import NotRequired

from leeway import Alarm, InvalidSetting, Supervisor
from leeway.adapters import _langchain_tools, kit
from leeway.adapters._interrupts import current_node
from leeway.adapters._langchain_messages import (
    NOTE,
    alarm_on,
    call_of,
    last_turn,
    messages_of,
    pruned,
)
from leeway.adapters._langchain_waiting import aresume, resume, with_stand_ins

__all__ = ["LeewayMiddleware", "aresume", "resume"]


class _State(AgentState[Any]):
    leeway_run: NotRequired[Annotated[str, PrivateStateAttr]]


class LeewayMiddleware(AgentMiddleware[_State, Any, Any]):
    """Loop checks, the journal, approvals and emulation. Put it last, next to the tools.

    The run is the one that is open, or else the thread, or else a new one for each invocation.

    Args:
        max_tokens: Masks old tool output in what the model is sent, once it is over this budget.
        on_loop: Whether a nudge is added to the tool's result, or injected as a message after it.
        labels: The run's labels, or a function that works them out from the graph's `Runtime`.
    """

    state_schema = _State

    def __init__(
        self,
        supervisor: Supervisor,
        *,
        max_tokens: int | None = None,
        on_loop: Literal["answer", "inject"] = "answer",
        labels: kit.Labels = None,
    ) -> None:
        if on_loop not in ("answer", "inject"):
            raise InvalidSetting(f'`on_loop` is "answer" or "inject", and not {on_loop!r}')
        self._adapter = _langchain_tools.adapter_for(supervisor, labels)
        self._max_tokens = max_tokens
        self._injects = on_loop == "inject"

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return kit.run_sync(self._start(state))

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await self._start(state)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return kit.run_sync(self._model_call(request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await self._model_call(request, handler)

    def after_model(self, state: _State, runtime: Any) -> None:
        kit.run_sync(self._ask_approvals(state))

    async def aafter_model(self, state: _State, runtime: Any) -> None:
        await self._ask_approvals(state)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return kit.run_sync(self._tool_call(request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await self._tool_call(request, handler)

    def after_agent(self, state: _State, runtime: Any) -> None:
        kit.run_sync(self._end(state))

    async def aafter_agent(self, state: _State, runtime: Any) -> None:
        await self._end(state)

    async def _start(self, state: _State) -> dict[str, Any]:
        """A message may have come while a call waited, and a provider takes no call without a result."""
        update: dict[str, Any] = {"leeway_run": f"langchain-{uuid.uuid4()}"}
        id = _run_id({**state, **update})
        if valid := await with_stand_ins(self._adapter, id, messages_of(state)):
            update["messages"] = [RemoveMessage(REMOVE_ALL_MESSAGES), *valid]
        return update

    async def _model_call(self, request: ModelRequest[Any], send: Callable[[Any], Any]) -> Any:
        await kit.invoke(partial(_langchain_tools.offer, self._adapter, request.tools))
        messages: list[Any] = []
        alarm: Alarm | None = None
        for message, following in zip(
            request.messages, [*request.messages[1:], None], strict=False
        ):
            messages.append(message)
            alarm = (alarm_on(message) or alarm) if isinstance(message, ToolMessage) else None
            if alarm and self._injects and not isinstance(following, ToolMessage):
                messages.append(HumanMessage(alarm.advice, name=NOTE))
        if alarm and alarm.level == "stop":
            return AIMessage(alarm.advice, name=NOTE)
        if self._max_tokens is not None:
            messages = pruned(messages, self._max_tokens)
        request = request.override(messages=messages)
        return await self._adapter.call_model(_run_id(request.state), request, send)

    async def _ask_approvals(self, state: _State) -> None:
        messages = messages_of(state)
        last = messages[-1] if messages else None
        if isinstance(last, AIMessage) and last.tool_calls:
            self._adapter.supervisor.check_names()
            turn = last_turn(messages)
            async with self._adapter.hold(_run_id(state), turn, current_node()) as held:
                await held.interrupt_for(map(call_of, last.tool_calls))

    async def _tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        id = _run_id(request.state)
        messages = messages_of(request.state)
        return await _langchain_tools.wrap_tool_call(
            self._adapter, request, handler, id, messages, with_advice=not self._injects
        )

    async def _end(self, state: _State) -> None:
        """A thread's run goes on when the person next speaks. An invocation's own is over."""
        id = _run_id(state)
        if id == state.get("leeway_run") and not kit.open_run(self._adapter.supervisor):
            await self._adapter.close(id)


def _run_id(state: Any) -> str:
    return _langchain_tools.run_id(messages_of(state), state.get("leeway_run"))
