"""A model's turn in each API's format, whole and as a stream of events."""

import base64
import json
import uuid

INPUT_TOKENS, OUTPUT_TOKENS = 900, 100


def fresh(prefix):
    return prefix + uuid.uuid4().hex[:20]


def pieces(text, size=23):
    return [text[start : start + size] for start in range(0, len(text), size)]


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def chat(turn):
    message = {"role": "assistant", "content": turn.text or None}
    if turn.thinking:
        message["reasoning_content"] = turn.thinking
    for name, arguments in turn.calls:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": fresh("call_"), "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    finish = "tool_calls" if turn.calls else "stop"
    return {
        "id": fresh("chatcmpl-"),
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def chat_events(reply, request):
    base = {**reply, "object": "chat.completion.chunk", "usage": None}
    choice = reply["choices"][0]

    def chunk(delta, finish=None):
        return event({**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    yield chunk({"role": "assistant"})
    for field in ("reasoning_content", "content"):
        yield from (chunk({field: piece}) for piece in pieces(choice["message"].get(field) or ""))
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        function = call["function"]
        opening = {**call, "function": {**function, "arguments": ""}}
        yield chunk({"tool_calls": [{"index": index, **opening}]})
        for piece in pieces(function["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if request.get("stream_options", {}).get("include_usage"):
        yield event({**base, "choices": [], "usage": reply["usage"]})
    yield b"data: [DONE]\n\n"


def message(turn, signature):
    content = []
    if turn.thinking:
        content.append({"type": "thinking", "thinking": turn.thinking, "signature": signature})
    if turn.text:
        content.append({"type": "text", "text": turn.text})
    for name, arguments in turn.calls:
        content.append({"type": "tool_use", "id": fresh("tu_"), "name": name, "input": arguments})
    return {
        "id": fresh("msg_"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": "tool_use" if turn.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def message_events(reply):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    start = {**reply, "content": [], "stop_reason": None, "usage": usage}
    yield event({"type": "message_start", "message": start})
    for index, block in enumerate(reply["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = {**block, "input": {}}
            parts = pieces(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
        else:
            empty = {key: "" for key in block} | {"type": kind}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield event({"type": "content_block_start", "index": index, "content_block": empty})
        for delta in deltas:
            yield event({"type": "content_block_delta", "index": index, "delta": delta})
        yield event({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield event(
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    )
    yield event({"type": "message_stop"})


def response(turn):
    output = []
    if turn.thinking:
        summary = [{"type": "summary_text", "text": turn.thinking}]
        output.append({"type": "reasoning", "id": fresh("rs_"), "summary": summary})
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        item = {"type": "message", "id": fresh("msg_"), "role": "assistant", "content": content}
        output.append({**item, "status": "completed"})
    for name, arguments in turn.calls:
        item = {"type": "function_call", "id": fresh("fc_"), "call_id": fresh("call_")}
        item |= {"name": name, "arguments": json.dumps(arguments), "status": "completed"}
        output.append(item)
    return {
        "id": fresh("resp_"),
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": output,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def response_events(reply):
    created = {**reply, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": created})]
    for index, item in enumerate(reply["output"]):
        events += [(kind, {"output_index": index, **data}) for kind, data in item_events(item)]
    events.append(("completed", {"response": reply}))
    for number, (kind, data) in enumerate(events):
        yield event({"type": f"response.{kind}", "sequence_number": number, **data})


def item_events(item):
    if item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "arguments": ""}}
        yield "function_call_arguments.delta", {"item_id": item["id"], "delta": item["arguments"]}
    else:
        field, part_event, text_event = {
            "message": ("content", "content_part", "output_text"),
            "reasoning": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
        }[item["type"]]
        place, part = {"item_id": item["id"], f"{field}_index": 0}, item[field][0]
        yield "output_item.added", {"item": {**item, field: []}}
        yield f"{part_event}.added", {**place, "part": {**part, "text": ""}}
        for piece in pieces(part["text"]):
            yield f"{text_event}.delta", {**place, "delta": piece}
        yield f"{text_event}.done", {**place, "text": part["text"]}
        yield f"{part_event}.done", {**place, "part": part}
    yield "output_item.done", {"item": item}


def gemini_signature(call):
    """Google does not say what a signature covers, so this one covers all that it could."""
    return base64.urlsafe_b64encode(
        json.dumps([call["name"], call["args"]], sort_keys=True).encode()
    ).decode()


def gemini(turn, gives_ids=False):
    parts = [{"text": turn.thinking, "thought": True}] if turn.thinking else []
    parts += [{"text": turn.text}] if turn.text else []
    for index, (name, arguments) in enumerate(turn.calls):
        call = {"name": name, "args": arguments} | ({"id": fresh("g")} if gives_ids else {})
        signed = {} if index else {"thoughtSignature": gemini_signature(call)}
        parts.append({"functionCall": call, **signed})
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS - 30,
        "thoughtsTokenCount": 30,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return {"candidates": [candidate], "usageMetadata": usage, "responseId": fresh("")}


def gemini_frames(reply):
    """Text comes in pieces, and the calls come together."""
    [candidate] = reply["candidates"]
    parts = candidate["content"]["parts"]
    frames = [
        [{**part, "text": piece}] for part in parts for piece in pieces(part.get("text", ""), 5)
    ]
    frames += filter(None, [[part for part in parts if "functionCall" in part]])
    *earlier, last = frames or [[]]
    for frame in earlier:
        yield {"candidates": [{"content": {"role": "model", "parts": frame}, "index": 0}]}
    yield {**reply, "candidates": [{**candidate, "content": {"role": "model", "parts": last}}]}
