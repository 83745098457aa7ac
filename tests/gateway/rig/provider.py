"""A provider on loopback that speaks the four APIs for a scripted model."""

import gzip
import json
import re
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import zstandard

from . import models, replies, rules

# The longest that a test waits for something that should happen at once.
PATIENCE = 20
EVENT_STREAM = {"content-type": "text/event-stream"}


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    connection: socket.socket
    port: int

    @property
    def json(self):
        # Codex's frames do not state their size.
        unzstd = zstandard.ZstdDecompressor().decompressobj().decompress
        decoders = {None: bytes, "gzip": gzip.decompress, "zstd": unzstd}
        return json.loads(decoders[self.headers["content-encoding"]](self.body))

    def is_cancelled_within(self, seconds):
        """Waits for the gateway to close this request's connection."""
        try:
            readable, _, _ = select.select([self.connection], [], [], seconds)
            return bool(readable) and not self.connection.recv(1, socket.MSG_PEEK)
        except ConnectionError:
            return True


@dataclass
class Reply:
    """`body` is bytes, or chunks to stream. A stream that raises `ConnectionError` breaks off."""

    body: object = b"{}"
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "application/json"})


class Provider(ThreadingHTTPServer):
    """Set `model` to script the model, or `answer` to script the HTTP."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model, self.answer = models.greets, self.play_model
        self.requests, self.prompts, self.rejections = [], [], []
        self.histories, self.items, self.successors = {}, {}, {}
        self.gives_gemini_ids = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def play_model(self, request):
        routes = {"completions": self.chat, "messages": self.messages, "responses": self.responses}
        routes |= dict.fromkeys(["generateContent", "streamGenerateContent"], self.gemini)
        routes |= dict.fromkeys(["rawPredict", "streamRawPredict"], self.messages)
        name = re.split("[/:]", request.path.split("?")[0])[-1]
        route = routes.get(name)
        if route is None:
            return Reply(status=404)
        try:
            whole, events = route(request.json)
        except rules.RejectedError as problem:
            self.rejections.append(str(problem))
            error = {"type": "invalid_request_error", "message": str(problem)}
            return Reply(json.dumps({"type": "error", "error": error}).encode(), 400)
        if request.json.get("stream") or "alt=sse" in request.path:
            return Reply(events, headers=EVENT_STREAM)
        if name == "streamGenerateContent":
            whole = list(replies.gemini_frames(whole))
        return Reply(json.dumps(whole).encode())

    def ask(self, messages, calls_made):
        self.prompts.append(models.Prompt(messages, calls_made))
        return self.model(self.prompts[-1])

    def chat(self, request):
        messages = request["messages"]
        reply = replies.chat(self.ask(messages, rules.check_chat(messages)))
        return reply, replies.chat_events(reply, request)

    def messages(self, request):
        previous = request.get("thread", {}).get("previous_message_id")
        rules.require(previous in (None, *self.histories), "Previous message not found")
        messages = [*self.histories.get(previous, []), *request["messages"]]
        request = {**request, "messages": messages}
        turn = self.ask(messages, rules.check_messages(request))
        reply = replies.message(turn, rules.signature(request, len(messages)))
        if "thread" in request and models.CHANT * 2 not in json.dumps(reply):
            said = {"role": "assistant", "content": reply["content"]}
            self.histories[reply["id"]] = [*messages, said]
        return reply, replies.message_events(reply)

    def gemini(self, request):
        turn = self.ask(request["contents"], rules.check_gemini(request["contents"]))
        reply = replies.gemini(turn, self.gives_gemini_ids)
        return reply, map(replies.event, replies.gemini_frames(reply))

    def responses(self, request):
        previous, conversation = request.get("previous_response_id"), request.get("conversation")
        rules.require(previous in (None, *self.histories), "Previous response not found")
        new = request["input"]
        new = [{"role": "user", "content": new}] if isinstance(new, str) else new
        items = [*self.histories.get(previous or conversation, []), *map(self.look_up, new)]
        rules.check_successors(items, self.successors)
        reply = replies.response(self.ask(items, rules.check_responses(items, self.items)))
        self.items |= {item["id"]: item for item in reply["output"]}
        # A reply that chants is never finished, so it is not stored.
        if models.CHANT * 2 not in json.dumps(reply):
            pairs = pairwise(reply["output"])
            self.successors |= {a["id"]: b["id"] for a, b in pairs if a["type"] == "reasoning"}
            self.histories[conversation or reply["id"]] = items + reply["output"]
        return reply, replies.response_events(reply)

    def look_up(self, item):
        if item.get("type") != "item_reference":
            return item
        stored = self.items.get(item["id"])
        rules.require(stored and models.CHANT * 2 not in json.dumps(stored), "Item not found")
        return stored


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def serve(self):
        body = self.read_body()
        port = self.client_address[1]
        request = Request(self.command, self.path, self.headers, body, self.connection, port)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if isinstance(reply.body, bytes):
            self.send_header("content-length", len(reply.body))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in reply.body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_DELETE = serve

    def read_body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)

    def log_message(self, *_):
        pass
