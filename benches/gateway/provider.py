"""A provider that reads each request whole and answers at once. It leaves a stream open."""

import asyncio
import json
import re
import sys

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
LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
SCRATCH = memoryview(bytearray(1 << 20))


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
            self.reply = STREAM if b"?stream" in head else WHOLE
            self.head, self.awaited, nbytes = b"", int(length[1]), len(body)
        self.awaited -= nbytes
        if not self.awaited:
            self.transport.write(self.reply)


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Provider, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
