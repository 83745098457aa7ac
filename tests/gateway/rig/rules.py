"""What the real providers refuse: unpaired calls, unknown ids, and thinking out of place.

No live provider was asked. Each rule is read from its provider's documents, or from users' reports.
"""

import hashlib
import json

from .replies import gemini_signature

UNSIGNED = "skip_thought_signature_validator"


class RejectedError(Exception):
    """The provider answers 400."""


def require(holds, problem):
    if not holds:
        raise RejectedError(problem)


def blocks(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def check_chat(messages):
    """Returns how many calls the model has made."""
    awaited, calls = [], 0
    for previous, message in zip([None, *messages], messages, strict=False):
        if message["role"] == "tool":
            require(message["tool_call_id"] in awaited, "a tool message answers no call")
            awaited.remove(message["tool_call_id"])
            continue
        require(not awaited, "a call has no tool message")
        if message["role"] in ("system", "developer") and previous:
            require(previous["role"] in ("system", "developer"), "a late system message")
        awaited = [call["id"] for call in message.get("tool_calls") or []]
        calls += len(awaited)
    require(not awaited, "a call has no tool message")
    return calls


def check_messages(request):
    """Returns how many calls the model has made."""
    awaited, calls, is_programmatic = [], 0, False
    for index, message in enumerate(request["messages"]):
        require(message["role"] in ("user", "assistant"), "unexpected role")
        content = blocks(message)
        require(content, "a message is empty")
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(sorted(results) == sorted(awaited), "tool_use and tool_result do not pair")
        leading = content[: len(results)]
        require(all(block["type"] == "tool_result" for block in leading), "text before a result")
        require(not is_programmatic or leading == content, "text beside a program's results")
        is_programmatic = any("caller" in block for block in content)
        for block in content:
            require(block["type"] != "input_text", "unknown block type")
            if block["type"] == "thinking":
                require(
                    block.get("signature") == signature(request, index),
                    "Invalid `signature` in `thinking` block: bound to a different conversation",
                )
        awaited = [block["id"] for block in content if block["type"] == "tool_use"]
        calls += len(awaited)
    require(not awaited, "tool_use without tool_result")
    return calls


def signature(request, index):
    """Binds thinking to all before message `index`, but for cache marks and earlier thinking."""
    history = [
        [
            {key: value for key, value in block.items() if key != "cache_control"}
            for block in blocks(message)
            if block["type"] != "thinking"
        ]
        for message in request["messages"][:index]
    ]
    bound = json.dumps([request.get("system"), request.get("tools"), history], sort_keys=True)
    return hashlib.sha256(bound.encode()).hexdigest()


def check_gemini(contents):
    """Returns how many calls the model has made."""
    awaited, calls, unsigned = [], 0, False
    for content in contents:
        parts = content["parts"]
        require(content["role"] in ("user", "model") and parts, "a turn has no role or no part")
        made = [part for part in parts if "functionCall" in part]
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if content["role"] == "user":
            require([it["name"] for it in results] == awaited, "calls and responses do not pair")
            require(len(results) in (0, len(parts)), "another part beside function responses")
            awaited, unsigned = [], unsigned and bool(results)
        elif made and not awaited:
            signatures = UNSIGNED, gemini_signature(made[0]["functionCall"])
            unsigned |= made[0].get("thoughtSignature") not in signatures
        awaited += [part["functionCall"]["name"] for part in made]
        calls += len(made)
    require(not awaited, "a function call has no response")
    require(not unsigned, "Function call is missing a thought_signature")
    return calls


def check_successors(items, successors):
    """Reasoning must be followed by the item that came after it, and that item must follow it."""
    ids = [item.get("id") for item in items]
    for before, after in zip([None, *ids], [*ids, None], strict=True):
        require(successors.get(before, after) == after, "reasoning without its following item")
        is_led = after is not None and after in successors.values()
        require(not is_led or before in successors, "an item without its reasoning")


def check_responses(items, issued_ids):
    """Returns how many calls the model has made."""
    awaited, calls = [], 0
    for item in items:
        kind = item.get("type", "message")
        # This one is llama.cpp's.
        require(item.get("role") != "assistant" or "type" in item, "Cannot determine type of item")
        if item.get("role") == "assistant" or kind in ("reasoning", "item_reference"):
            require(item.get("id") in (None, *issued_ids), f"Item {item.get('id')} not found")
        require("leeway" not in (item.get("encrypted_content") or ""), "invalid_encrypted_content")
        if kind == "function_call":
            awaited.append(item["call_id"])
            calls += 1
        elif kind == "function_call_output":
            require(item["call_id"] in awaited, "No tool call found for function call output")
            awaited.remove(item["call_id"])
        for part in (item.get("content"), item.get("output")):
            if isinstance(part, list):
                require(all(block["type"] != "text" for block in part), "unknown block type")
    require(not awaited, "No tool output found for function call")
    return calls
