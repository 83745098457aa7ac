"""AutoGen: `AssistantAgent(name, model, workbench=LeewayWorkbench(supervisor, tools))`.

The run is the one that is open, or else the workbench's own, until it is reset. At `stop`, the
agent's run raises `LoopBlocked`.

AutoGen waits for ever if a workbench raises during a tool call. So an error is given as the call's
result, and raised when the agent next lists its tools for the model.
"""

import asyncio
import copy
import uuid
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

from leeway import Call, LeewayError, Refused, Supervisor, ToolTimeout
from leeway.adapters import kit

__all__ = ["LeewayWorkbench"]


class LeewayWorkbench(Workbench):
    """Supervises the calls to some tools or functions, or to another workbench.

    A workbench serves one conversation, whose run gets `labels`.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        tools: Workbench | Sequence[BaseTool[Any, Any] | Callable[..., Any]],
        *,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        inner = copy.copy(tools) if isinstance(tools, StaticWorkbench) else tools
        if not isinstance(inner, Workbench):
            inner = StaticWorkbench(list(map(_as_tool, inner)))
        self._tools: dict[str, BaseTool[Any, Any]] = {}
        if isinstance(inner, StaticWorkbench):
            inner._tools = list(map(_in_context, inner._tools))
            self._tools = {tool.name: tool for tool in inner._tools}
        self._adapter = kit.Adapter(supervisor, labels=labels)
        self._inner = inner
        self._id = f"autogen-{uuid.uuid4()}"
        self._offered = set[str]()
        self._stops: dict[str, kit.Stop] = {}
        self._agent_task = ContextVar[asyncio.Task[Any] | None]("agent_task", default=None)

    async def list_tools(self) -> list[ToolSchema]:
        # The agent asks before each call to its model, and again from a new task for each tool call.
        agent = self._agent_task.get()
        if agent is None or agent.done() or agent is asyncio.current_task():
            self._agent_task.set(asyncio.current_task())
            self._stops.pop(self._run_id(), kit.Stop()).raise_once()
            await self._adapter.before_model(self._id)
        return await self._offer()

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        def job(tool: str, arguments: dict[str, Any]) -> kit.Job | None:
            if tool not in self._offered:
                return None
            call = partial(self._inner.call_tool, tool, arguments, cancellation_token, call_id)
            return kit.Job(call, partial(self._read, tool, arguments))

        stop = self._stops.setdefault(self._run_id(), kit.Stop())
        try:
            if name not in self._offered:
                await self._offer()
            async with self._adapter.hold(self._id) as held:
                reply = await held.call(Call(name, arguments or {}, call_id), job)
        except Exception as error:  # noqa: BLE001
            stop.note(error)
            if isinstance(error, LeewayError) and not isinstance(error, Refused | ToolTimeout):
                stop.error = error
            text = kit.Notes.on(error).around(str(error))
            return ToolResult(name=name, result=_text(text), is_error=True)
        stop.note(reply)
        result = reply.result
        if not isinstance(result, ToolResult):
            result = ToolResult(name=name, result=_text(kit.as_text(result)))
        notes = kit.Notes.on(reply)
        parts = [*_text(notes.before.strip()), *result.result, *_text(notes.after.strip())]
        return result.model_copy(update={"result": parts})

    async def resume(self) -> str | None:
        """Makes the calls that people have decided, and gives the news as the agent's next task.

        It gives None if nothing has been decided.
        """
        resumption = await self._adapter.resumption(self._id, [])
        if resumption is None:
            return None
        await self._adapter.note_expiries(self._id)
        results = [
            await self.call_tool(it.tool, it.arguments, None, it.id) for it in resumption.calls
        ]
        return resumption.report(result.to_text(replace_image="[image]") for result in results)

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await self._adapter.close(self._id)
        await self._inner.stop()

    async def reset(self) -> None:
        await self._adapter.close(self._id)
        self._id = f"autogen-{uuid.uuid4()}"
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)

    def _run_id(self) -> str:
        run = kit.open_run(self._adapter.supervisor)
        return run.id if run else self._id

    async def _offer(self) -> list[ToolSchema]:
        schemas = await self._inner.list_tools()
        self._adapter.offer({it["name"]: partial(self._describe, it) for it in schemas})
        self._offered = {it["name"] for it in schemas}
        return schemas

    def _describe(self, schema: ToolSchema) -> kit.Offer:
        tool = self._tools.get(schema["name"])
        return kit.Offer(
            schema.get("description", ""),
            schema.get("parameters", {}),
            convert=(lambda it: dict(tool.args_type().model_validate(it))) if tool else None,
            is_remote=not isinstance(self._inner, StaticWorkbench),
        )

    def _read(self, tool: str, arguments: dict[str, Any], result: ToolResult) -> kit.Ending:
        text = result.to_text(replace_image="[image]")
        if not result.is_error:
            return kit.Ending("done", text)
        try:
            if tool in self._tools:
                self._tools[tool].args_type().model_validate(arguments)
        except ValidationError:
            return kit.Ending("not_applied", text)
        return kit.Ending("failed", text)


def _as_tool(tool: BaseTool[Any, Any] | Callable[..., Any]) -> BaseTool[Any, Any]:
    return tool if isinstance(tool, BaseTool) else FunctionTool(tool, tool.__doc__ or "")


def _in_context(tool: BaseTool[Any, Any]) -> BaseTool[Any, Any]:
    """AutoGen runs a sync function in a thread that knows nothing of the call it is making."""
    if not isinstance(tool, FunctionTool) or kit.is_async(tool._func):
        return tool
    function = tool._func
    tool = copy.copy(tool)

    async def in_thread(**arguments: Any) -> Any:
        return await asyncio.to_thread(function, **arguments)

    tool._func = in_thread
    return tool


def _text(text: str) -> list[Any]:
    return [TextResultContent(content=text)] if text else []
