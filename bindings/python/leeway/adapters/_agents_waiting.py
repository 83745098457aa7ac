"""The OpenAI Agents SDK's items, where calls wait for people."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from agents import Agent, Model, ModelResponse, Usage
from openai.types.responses import ResponseFunctionToolCall

from leeway import Call
from leeway.adapters import kit


def parsed(arguments: str) -> Any:
    """Text that is not JSON stays text, and is refused as such."""
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def tool_of(call: Mapping[str, Any]) -> str:
    return ".".join(filter(None, [call.get("namespace"), call["name"]]))


def history_of(items: Iterable[Any]) -> Iterator[kit.Entry]:
    for item in items:
        if item.get("type") == "function_call":
            yield Call(tool_of(item), parsed(item["arguments"]), item["call_id"])
        elif item.get("type") == "function_call_output":
            yield kit.Result(
                item["call_id"], item["output"] if isinstance(item["output"], str) else ""
            )
        elif item.get("role") == "user":
            yield item["content"] if isinstance(item["content"], str) else ""


def with_stand_ins(items: Sequence[Any], stand_ins: Mapping[str, str]) -> list[Any]:
    """Each goes before the message with which the conversation went on, or else at the end."""
    valid: list[Any] = []
    awaited: list[str] = []
    for item in [*items, None]:
        if item is None or item.get("role") == "user":
            valid += [_output(id, stand_ins[id]) for id in awaited if id in stand_ins]
            awaited = []
        elif item.get("type") == "function_call":
            awaited.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            awaited = [id for id in awaited if id != item["call_id"]]
        valid += [] if item is None else [item]
    return valid


def next_calls(items: Sequence[Any]) -> list[Any]:
    """The calls at the end of `items` that have no result."""
    calls: dict[str, Any] = {}
    for item in items:
        if item.get("role") == "user":
            calls = {}
        elif item.get("type") == "function_call":
            calls[item["call_id"]] = item
        elif item.get("type") == "function_call_output":
            calls.pop(item["call_id"], None)
    return list(calls.values())


def as_item(call: Call) -> dict[str, Any]:
    namespace, _, name = call.tool.rpartition(".")
    item = {"name": name, "call_id": call.id, "arguments": kit.as_text(call.arguments)}
    return {"type": "function_call", **item, **({"namespace": namespace} if namespace else {})}


def caller(agent: Agent[Any], calls: Sequence[Any]) -> Agent[Any]:
    """A copy of `agent` that only makes `calls`, so that its tools' hooks and guardrails apply."""
    return agent.clone(
        model=_Repeater(calls),
        tool_use_behavior="stop_on_first_tool",
        output_type=None,
        input_guardrails=[],
        output_guardrails=[],
    )


class _Repeater(Model):
    def __init__(self, calls: Sequence[Any]) -> None:
        self._calls = calls

    async def get_response(self, *_: Any, **__: Any) -> ModelResponse:
        output: list[Any] = [ResponseFunctionToolCall.model_validate(it) for it in self._calls]
        return ModelResponse(output, Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("it is only given to `Runner.run`")


def _output(call_id: str, text: str) -> dict[str, Any]:
    return {"type": "function_call_output", "call_id": call_id, "output": text}
