"""Transcripts and templates."""

from typing import Any

from leeway._values import encode_transcript
from leeway._wire import root


def prune_context(transcript: Any, max_tokens: int) -> Any:
    """Mask old tool output in a list of messages, or a request body, of OpenAI or Anthropic.

    It returns a copy. Nothing else is touched, so that may still be over `max_tokens`.
    """
    return root.prune(transcript=encode_transcript(transcript), max_tokens=max_tokens)


def mustache_schema(template: str) -> dict[str, Any]:
    """The JSON Schema of the values that a Mustache template reads."""
    schema: dict[str, Any] = root.mustache_schema(template=template)
    return schema
