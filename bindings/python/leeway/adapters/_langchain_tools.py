"""Supervising a LangChain tool's call, for the middleware, the tool node and wrapped tools."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from pydantic import BaseModel, ValidationError

from leeway import _scope
from leeway._call import CallContext
from leeway._errors import NotApplied, Refused
from leeway._inference import Inference
from leeway._io import ASYNC, Io, awaiting
from leeway._job import Ending, Job
from leeway._supervisor import Supervisor
from leeway._tool import Offer
from leeway.adapters import _bridge, _interrupts
from leeway.adapters._bridge import Held
from leeway.adapters._langchain_messages import call_of, ending_of, last_turn, output_of, refusal

_PROCESS = _bridge.new_id("langgraph")


def adopt(supervisor: Supervisor, tools: Iterable[Any]) -> None:
    tools = list(tools)
    hosted = (it.get("name") or it.get("type") for it in tools if isinstance(it, dict))
    own = {it.name: partial(_describe, it) for it in tools if isinstance(it, BaseTool)}
    supervisor._tools.refuse({it for it in hosted if it} - own.keys(), "the provider runs it")
    supervisor._tools.adopt(own)


def run_id(messages: Sequence[BaseMessage], default: str | None = None) -> str:
    """The thread, or else a name that lasts as long as the conversation's first message."""
    thread = ensure_config().get("configurable", {}).get("thread_id")
    if thread is not None:
        return str(thread)
    if default or not messages:
        return default or _bridge.new_id("langgraph")
    return f"{_PROCESS}-{messages[0].id or id(messages[0])}"


@asynccontextmanager
async def in_node(
    io: Io, supervisor: Supervisor, id: str, messages: Sequence[BaseMessage] = ()
) -> AsyncIterator[Held]:
    """Holds the run, and turns its reviews into interrupts if a graph is running."""
    task = ensure_config().get("configurable", {}).get("checkpoint_ns")
    async with _bridge.holding(io, supervisor, id, last_turn(supervisor, messages)) as held:
        scope = held.run._scope()
        with _scope.within(_interrupts.scope_in_node(held.run, task) if task else scope):
            yield held


async def ask_approvals(held: Held, calls: Iterable[ToolCall], rivals: str | None = None) -> None:
    """A call that cannot be judged is left out, and is refused when it is made."""
    known = [call_of(call) for call in calls if call["name"] in held.run.supervisor._tools]
    if held.run._scope().ask and (gated := await held.gated(known)):
        await held.io.store(partial(_interrupts.ask_approvals, held.run, gated, rivals=rivals))


async def answer(
    held: Held,
    call: ToolCall,
    tools: Mapping[str, BaseTool],
    execute: Callable[[BaseTool, dict[str, Any]], Any],
    *,
    with_advice: bool = True,
) -> Any:
    """The message or command that answers `call`. `execute` is async if the run is held so."""

    def job(context: CallContext, arguments: dict[str, Any]) -> Job | None:
        tool = tools.get(context.tool)
        if tool is None:
            return None
        function = partial(execute, tool, arguments)

        def read(output: Any) -> Ending:
            if isinstance(output, ToolMessage) and output.status == "error":
                return Ending("failed" if _fits(tool, arguments) else "not_applied", output.text)
            return ending_of(output)

        def explain(error: BaseException) -> BaseException:
            is_early = isinstance(error, GraphBubbleUp) or not _fits(tool, arguments)
            return NotApplied() if is_early else error

        return Job(awaiting(function) if held.io is ASYNC else function, read, explain)

    try:
        reply = await held.call(call_of(call), job)
    except Refused as error:
        if call["id"] is None:
            raise
        return refusal(_bridge.with_notes(error, str(error)), call, _bridge.alarm_in(error))
    return reply.result if call["id"] is None else output_of(reply, call, with_advice=with_advice)


async def wrap_tool_call(
    io: Io,
    supervisor: Supervisor,
    request: ToolCallRequest,
    handler: Callable[[ToolCallRequest], Any],
    id: str,
    messages: Sequence[BaseMessage],
    *,
    with_advice: bool = True,
) -> Any:
    if request.tool is None:
        # The tool node answers this with the names that do exist.
        return await io.invoke(partial(handler, request))
    tools = {tool.name: tool for tool in [*request.runtime.tools, request.tool]}
    adopt(supervisor, tools.values())

    def execute(tool: BaseTool, arguments: dict[str, Any]) -> Any:
        call: ToolCall = {**request.tool_call, "name": tool.name, "args": arguments}
        return handler(request.override(tool_call=call, tool=tool))

    async with in_node(io, supervisor, id, messages) as held:
        return await answer(held, request.tool_call, tools, execute, with_advice=with_advice)


def _describe(tool: BaseTool) -> Offer:
    hints = {name: value for name, value in (tool.metadata or {}).items() if name.endswith("Hint")}
    model = tool.tool_call_schema
    return Offer(
        tool.description,
        convert_to_openai_function(tool).get("parameters", {}),
        Inference.from_mcp_annotations(hints) if "readOnlyHint" in hints else None,
        None if isinstance(model, dict) else partial(_converted, tool.args_schema, model),
        is_remote=isinstance(model, dict),
    )


def _converted(whole: Any, shown: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The model that the tool shows lacks its validators, and the whole one wants what is injected."""
    try:
        return dict(whole.model_validate(arguments))
    except ValidationError:
        return dict(shown.model_validate(arguments))


def _fits(tool: BaseTool, arguments: dict[str, Any]) -> bool:
    """False only if LangChain is sure to have refused the arguments, and so ran nothing."""
    schema = tool.args_schema
    try:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            schema.model_validate(arguments)
    except ValidationError as error:
        # What the graph injects is missing here, and was not there.
        return not any(it["loc"] and it["loc"][0] in tool.args for it in error.errors())
    return True
