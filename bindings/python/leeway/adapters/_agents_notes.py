"""Telling the model Leeway's notes under the OpenAI Agents SDK, with no result changing its type."""

from typing import Any

from agents import FunctionTool, ItemHelpers, ToolOutputText
from agents.tool_context import ToolContext

from leeway import Reply
from leeway.adapters import kit


class PendingNotes:
    """The notes of one `Runner.run` that could not go into their results."""

    def __init__(self) -> None:
        self._reach_the_model = False
        self._by_call_id: dict[str, tuple[kit.Notes, bool]] = {}

    def output(self, reply: Reply, tool: FunctionTool, context: ToolContext[Any]) -> Any:
        """What the tool returns to the SDK."""
        result = reply.result
        notes = kit.Notes.on(reply)
        is_typed = tool.output_json_schema is not None
        if reply.source == "person" or (reply.source == "emulated" and not is_typed):
            return as_message(context, reply.text)
        if not notes:
            return result
        if not is_typed and ItemHelpers._convert_tool_output_as_structured(result):
            parts = result if isinstance(result, list | tuple) else [result]
            return [*_text(notes.before), *parts, *_text(notes.after)]
        # A tool that is supervised by itself has only its result to say anything in.
        if not is_typed and (isinstance(result, str) or not self._reach_the_model):
            return reply.text
        self._by_call_id[context.tool_call_id] = (notes, is_typed)
        return result

    def add_to(self, items: list[Any]) -> None:
        """Puts the notes into what the model is about to be sent."""
        self._reach_the_model = True
        noted = []
        waiting = []
        for item, following in zip(items, [*items[1:], dict[str, Any]()], strict=False):
            notes, is_typed = self._by_call_id.get(_answered_call(item), (None, False))
            if notes and is_typed:
                waiting.append(notes.around("").strip())
            elif notes and isinstance(item["output"], str):
                item = {**item, "output": notes.around(item["output"])}
            noted.append(item)
            # The results of one turn must stay together.
            if waiting and not _answered_call(following):
                noted.append({"role": "user", "content": "[Leeway] " + "\n\n".join(waiting)})
                waiting = []
        items[:] = noted


def as_message(context: ToolContext[Any], text: str) -> str:
    """Text in a result's place, which the SDK then does not hold to the tool's output schema."""
    vars(context)["_function_tool_default_failure_handled"] = True
    return text


def _answered_call(item: dict[str, Any]) -> str:
    return str(item["call_id"]) if item.get("type") == "function_call_output" else ""


def _text(note: str) -> list[ToolOutputText]:
    return [ToolOutputText(text=note.strip())] if note else []
