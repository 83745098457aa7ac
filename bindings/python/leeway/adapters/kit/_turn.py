"""A framework's transcript, as Leeway reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NewType

from leeway._call import Call

_OPENING = 40

Message = NewType("Message", dict[str, Any])


@dataclass(frozen=True)
class Turn:
    """A reply of the model whose calls are about to be made, and what came before it."""

    earlier: Sequence[Message]
    thought: str
    calls: Sequence[Call]


def from_user(
    content: object, *, name: str | None = None, author: Literal["runtime", "tool"] | None = None
) -> Message:
    """A message in the user's role. Give its `author` if the framework knows that it is no person.

    `content` is a string, or a list of strings and blocks. A block with no `text` is an attachment.
    """
    blocks = content if isinstance(content, list) else [content]
    parts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    texts = [part for part in parts if isinstance(part, str)]
    said = {"text": "\n".join(texts), "attachments": len(blocks) - len(texts)}
    return Message({"user": {**said, "name": name, "author": author}})


def from_model(text: str, *, has_calls: bool) -> Message:
    """A reply of the model."""
    # The text tells who answers it only if it may have calls written in it.
    return Message({"model": {"text": "" if has_calls else text, "has_calls": has_calls}})


def from_tool(call_id: str, text: str = "") -> Message:
    """The result of a call. Give its `text`, which shows whether it only stands in for one."""
    return Message({"result": {"call_id": call_id, "text": text[:_OPENING]}})
