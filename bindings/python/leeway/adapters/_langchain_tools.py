"""Supervising a LangChain tool's call, for the middleware, the tool node and wrapped tools."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime
from pydantic import BaseModel, ValidationError

from leeway import Inference, NotApplied, Paused, Refused, Stopped, Supervisor
from leeway.adapters import kit
from leeway.adapters._interrupts import current_node
from leeway.adapters._langchain_messages import call_of, ending_of, last_turn, output_of, refusal

_PROCESS = f"langgraph-{uuid.uuid4()}"


def adapter_for(supervisor: Supervisor, labels: kit.Labels) -> kit.Adapter:
    """A function for `labels` is given the graph's `Runtime`."""
    if callable(labels):
        return kit.Adapter(supervisor, labels=lambda _: labels(get_runtime()))
    return kit.Adapter(supervisor, labels=labels)


def offer(adapter: kit.Adapter, tools: Iterable[Any]) -> None:
    tools = list(tools)
    hosted = (it.get("name") or it.get("type") for it in tools if isinstance(it, dict))
    own = {it.name: partial(_describe, it) for it in tools if isinstance(it, BaseTool)}
    adapter.cannot_supervise({it for it in hosted if it} - own.keys(), "the provider runs it")
    adapter.offer(own)


def run_id(messages: Sequence[BaseMessage], default: str | None = None) -> str:
    """The thread, or else a name that lasts as long as the conversation's first message."""
    thread = ensure_config().get("configurable", {}).get("thread_id")
    if thread is not None:
        return str(thread)
    if default or not messages:
        return default or f"langgraph-{uuid.uuid4()}"
    return f"{_PROCESS}-{messages[0].id or id(messages[0])}"


async def answer(
    held: kit.Held,
    call: ToolCall,
    tools: Mapping[str, BaseTool],
    bind: Callable[[BaseTool, dict[str, Any]], Callable[[], Any]],
    *,
    with_advice: bool = True,
) -> Any:
    """The message or command that answers `call`. `bind` gives what runs a tool."""

    def job(name: str, arguments: dict[str, Any]) -> kit.Job | None:
        tool = tools.get(name)
        if tool is None:
            return None

        def read(output: Any) -> kit.Ending:
            if isinstance(output, ToolMessage) and output.status == "error":
                fits = _fits(tool, arguments)
                return kit.Ending("failed" if fits else "not_applied", output.text)
            return ending_of(output)

        def explain(error: BaseException) -> BaseException:
            is_early = isinstance(error, GraphBubbleUp) or not _fits(tool, arguments)
            return NotApplied() if is_early else error

        return kit.Job(bind(tool, arguments), read, explain)

    try:
        reply = await held.call(call_of(call), job)
    except (Paused, Stopped):
        # The call stays in the checkpoint, and is made when the thread is next run.
        raise
    except Refused as error:
        if call["id"] is None:
            raise
        return refusal(error, call)
    return reply.result if call["id"] is None else output_of(reply, call, with_advice=with_advice)


async def wrap_tool_call(
    adapter: kit.Adapter,
    request: ToolCallRequest,
    handler: Callable[[ToolCallRequest], Any],
    id: str,
    messages: Sequence[BaseMessage],
    *,
    with_advice: bool = True,
) -> Any:
    if request.tool is None:
        # The tool node answers this with the names that do exist.
        return await kit.invoke(partial(handler, request))
    tools = {tool.name: tool for tool in [*request.runtime.tools, request.tool]}
    offer(adapter, tools.values())

    def bind(tool: BaseTool, arguments: dict[str, Any]) -> Callable[[], Any]:
        call: ToolCall = {**request.tool_call, "name": tool.name, "args": arguments}
        return partial(handler, request.override(tool_call=call, tool=tool))

    async with adapter.hold(id, last_turn(messages), current_node()) as held:
        return await answer(held, request.tool_call, tools, bind, with_advice=with_advice)


def _describe(tool: BaseTool) -> kit.Offer:
    hints = {name: value for name, value in (tool.metadata or {}).items() if name.endswith("Hint")}
    model = tool.tool_call_schema
    return kit.Offer(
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
