"""AutoGen: `AssistantAgent(name, model, workbench=LeewayWorkbench(supervisor, tools))`.

The run is the one that is open, or else the workbench's own, until it is reset. At `stop`, the
agent's run raises `LoopBlocked`.

AutoGen waits for ever if a workbench raises during a tool call. So an error is given as the call's
result, and raised when the agent next lists its tools for the model.
"""

import asyncio
import copy
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

from autogen_core import CancellationToken
from autogen_core.tools import (
    BaseTool,
    FunctionTool,
    StaticWorkbench,
    TextResultContent,
    ToolResult,
    ToolSchema,
    Workbench,
)
from pydantic import ValidationError

from leeway._call import Call, CallContext
from leeway._errors import LeewayError, Refused, ToolTimeout
from leeway._io import ASYNC, is_async
from leeway._job import Ending, Job, done
from leeway._supervisor import Supervisor
from leeway._tool import Offer
from leeway._values import as_text
from leeway.adapters import _bridge

__all__ = ["LeewayWorkbench"]


class LeewayWorkbench(Workbench):
    """Supervises the calls to some tools or functions, or to another workbench."""

    def __init__(
        self,
        supervisor: Supervisor,
        tools: Workbench | Sequence[BaseTool[Any, Any] | Callable[..., Any]],
    ) -> None:
        inner = copy.copy(tools) if isinstance(tools, StaticWorkbench) else tools
        if not isinstance(inner, Workbench):
            inner = StaticWorkbench(list(map(_as_tool, inner)))
        self._tools: dict[str, BaseTool[Any, Any]] = {}
        if isinstance(inner, StaticWorkbench):
            inner._tools = list(map(_in_context, inner._tools))
            self._tools = {tool.name: tool for tool in inner._tools}
        self._supervisor, self._inner = supervisor, inner
        self._id, self._offered = _bridge.new_id("autogen"), set[str]()
        self._stops: dict[str, _bridge.Stop] = {}
        self._agent_task = ContextVar[asyncio.Task[Any] | None]("agent_task", default=None)

    async def list_tools(self) -> list[ToolSchema]:
        # The agent asks before each call to its model, and again from a new task for each tool call.
        agent = self._agent_task.get()
        if agent is None or agent.done() or agent is asyncio.current_task():
            self._agent_task.set(asyncio.current_task())
            self._stops.pop(self._run_id(), _bridge.Stop()).raise_once()
        return await self._adopt()

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        def job(context: CallContext, arguments: dict[str, Any]) -> Job | None:
            tool = context.tool
            call = partial(self._inner.call_tool, tool, arguments, cancellation_token, call_id)
            return (
                Job(call, partial(self._read, tool, arguments)) if tool in self._offered else None
            )

        stop = self._stops.setdefault(self._run_id(), _bridge.Stop())
        try:
            if name not in self._offered:
                await self._adopt()
            async with _bridge.holding(ASYNC, self._supervisor, self._id) as held:
                reply = await held.call(Call(name, arguments or {}, call_id), job)
        except Exception as error:  # noqa: BLE001
            stop.note(error)
            if isinstance(error, LeewayError) and not isinstance(error, Refused | ToolTimeout):
                stop.fail(error)
            text = _bridge.with_notes(error, str(error))
            return ToolResult(name=name, result=_text(text), is_error=True)
        stop.note(reply)
        result = reply.result
        if not isinstance(result, ToolResult):
            result = ToolResult(name=name, result=_text(as_text(result)))
        parts = [*_text(reply._before.strip()), *result.result, *_text(reply._after.strip())]
        return result.model_copy(update={"result": parts})

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await _bridge.close(ASYNC, self._supervisor, self._id)
        await self._inner.stop()

    async def reset(self) -> None:
        await _bridge.close(ASYNC, self._supervisor, self._id)
        self._id = _bridge.new_id("autogen")
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)

    def _run_id(self) -> str:
        run = self._supervisor._run_in_context()
        return run.id if run else self._id

    async def _adopt(self) -> list[ToolSchema]:
        schemas = await self._inner.list_tools()
        self._supervisor._tools.adopt({it["name"]: partial(self._describe, it) for it in schemas})
        self._offered = {it["name"] for it in schemas}
        return schemas

    def _describe(self, schema: ToolSchema) -> Offer:
        tool = self._tools.get(schema["name"])
        return Offer(
            schema.get("description", ""),
            schema.get("parameters", {}),
            convert=(lambda it: dict(tool.args_type().model_validate(it))) if tool else None,
            is_remote=not isinstance(self._inner, StaticWorkbench),
        )

    def _read(self, tool: str, arguments: dict[str, Any], result: ToolResult) -> Ending:
        text = result.to_text(replace_image="[image]")
        if not result.is_error:
            return done(text)
        try:
            if tool in self._tools:
                self._tools[tool].args_type().model_validate(arguments)
        except ValidationError:
            return Ending("not_applied", text)
        return Ending("failed", text)


def _as_tool(tool: BaseTool[Any, Any] | Callable[..., Any]) -> BaseTool[Any, Any]:
    return tool if isinstance(tool, BaseTool) else FunctionTool(tool, tool.__doc__ or "")


def _in_context(tool: BaseTool[Any, Any]) -> BaseTool[Any, Any]:
    """AutoGen runs a sync function in a thread that knows nothing of the call it is making."""
    if not isinstance(tool, FunctionTool) or is_async(tool._func):
        return tool
    function, tool = tool._func, copy.copy(tool)

    async def in_thread(**arguments: Any) -> Any:
        return await asyncio.to_thread(function, **arguments)

    tool._func = in_thread
    return tool


def _text(text: str) -> list[Any]:
    return [TextResultContent(content=text)] if text else []
