"""A provider that reads each request whole and answers at once. The query picks the reply."""

import asyncio
import json
import re
import sys
import uuid

REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "scripted",
    "choices": [
        {
            "index": 0,
            "message": {"role": "assistant", "content": "Scripted."},
            "finish_reason": "stop",
        }
    ],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
}
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\n%s\r\n\r\n"
BODY = json.dumps(REPLY).encode()
EVENT = b'data: {"choices": [{"index": 0, "delta": {"content": "Scripted."}}]}\n\n'
WHOLE = HEAD % (b"application/json", b"content-length: %d" % len(BODY)) + BODY
STREAM = HEAD % (b"text/event-stream", b"transfer-encoding: chunked")
STREAM += b"%x\r\n%s\r\n" % (len(EVENT), EVENT)
END = b"0\r\n\r\n"
LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
SCRATCH = memoryview(bytearray(1 << 20))


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def call(tool: str, **arguments: object) -> dict[str, object]:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def whole_with(call: dict[str, object]) -> bytes:
    message = {"role": "assistant", "content": "Scripted.", "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    body = json.dumps(REPLY | {"choices": [choice]}).encode()
    return HEAD % (b"application/json", b"content-length: %d" % len(body)) + body


def stream_with(call: dict[str, object], words: int) -> bytes:
    """All of it is sent at once, so that no wait hides what the gateway does."""
    deltas = [{"delta": {"content": f" {uuid.uuid4().hex[:5]}"}} for _ in range(words)]
    choices = [*deltas, {"delta": {"tool_calls": [call]}}, {"finish_reason": "tool_calls"}]
    events = [json.dumps({"id": "chatcmpl-1", "choices": [it]}) for it in choices] + ["[DONE]"]
    return STREAM + b"".join(chunk(f"data: {it}\n\n".encode()) for it in events) + END


LOOK_ID = "call_" + "0" * 24
LOOK = call("shell", command="grep -rn main src | head") | {"id": LOOK_ID}
FIXED = {b"": WHOLE, b"stream": STREAM, b"look": whole_with(LOOK), b"words": stream_with(LOOK, 100)}


def reply_to(head: bytes) -> bytes:
    query = head.split(b" ", 2)[1].partition(b"?")[2]
    return FIXED.get(query) or whole_with(call("pay", to=uuid.uuid4().hex, amount=5))


class Provider(asyncio.BufferedProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport, self.head, self.awaited, self.reply = transport, b"", 0, WHOLE

    def get_buffer(self, sizehint: int) -> memoryview:
        return SCRATCH if self.awaited else SCRATCH[:4096]

    def buffer_updated(self, nbytes: int) -> None:
        if not self.awaited:
            self.head += SCRATCH[:nbytes]
            head, ended, body = self.head.partition(b"\r\n\r\n")
            length = LENGTH.search(head)
            if not (ended and length):
                return
            self.reply = reply_to(head)
            self.head, self.awaited, nbytes = b"", int(length[1]), len(body)
        self.awaited -= nbytes
        if not self.awaited:
            self.transport.write(self.reply)


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Provider, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
