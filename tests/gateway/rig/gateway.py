"""Runs `leeway serve`."""

import http.client
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

from .provider import PATIENCE

ROOT = Path(__file__).resolve().parents[3]
LEEWAY = Path(os.environ.get("LEEWAY_BIN", ROOT / "target/debug/leeway")).resolve()
CHAT, MESSAGES, RESPONSES = ROUTES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
GEMINI = "/v1beta/models/scripted:streamGenerateContent?alt=sse"


def wait_for(condition):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return outcome


def hello(route, **fields):
    """A request that any of the routes takes."""
    if route == GEMINI:
        return {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
    name = "input" if route == RESPONSES else "messages"
    return {"model": "scripted", name: [{"role": "user", "content": "Hello"}], **fields}


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Gateway:
    """The process sees `folder` as its home, and no variable that it is not given."""

    def __init__(self, folder, flags=(), config="", env=None):
        folder.mkdir()
        (folder / "leeway.toml").write_text(config)
        self.folder, self.flags, self.port = folder, flags, 0
        self.env = {"HOME": str(folder), "LEEWAY_CONSOLE": "127.0.0.1:0", **(env or {})}
        self.process = None

    def spawn(self):
        command = [LEEWAY, "serve", "--listen", f"127.0.0.1:{self.port}", *self.flags]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )

    def start(self):
        self.spawn()
        listening = re.compile(r"listening on http://127\.0\.0\.1:(\d+)\n")
        wait_for(lambda: listening.search(self.log) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(listening.search(self.log)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    @property
    def log(self):
        return (self.folder / "log").read_bytes().decode()

    def send(self, path, body=None, headers=None, method="POST"):
        """Sends a request, and returns its connection without waiting for the reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path, body, headers or {})
        return connection

    def request(self, path, body=None, headers=None, method="POST"):
        connection = self.send(path, body, headers, method)
        try:
            reply = connection.getresponse()
            return Answer(reply.status, reply.headers, reply.read())
        finally:
            connection.close()
