"""Runs the real gateway with its default settings, and finds where it first adds a note."""

import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import openai  # type: ignore[import-not-found, unused-ignore]
from tasks import Task

MARK = "[Leeway]"
MOST_TURNS = 32


@dataclass(frozen=True)
class Note:
    turn: int
    text: str


@contextmanager
def gateway(leeway: Path, upstream: str, key: str, *flags: str) -> Iterator[Any]:
    """Gives an OpenAI client of a new gateway, which sees none of the user's settings."""
    command = [str(leeway), "serve", "--listen=127.0.0.1:0", "--console=off", "--store=memory:"]
    command += [f"--upstream={upstream}", *flags]
    network = re.compile(r"(https?|no)_proxy|ssl_cert_(file|dir)", re.IGNORECASE)
    env = {name: value for name, value in os.environ.items() if network.fullmatch(name)}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("wb") as sink:
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=sink, stderr=sink)
        try:
            while not (listening := re.search(r"listening on (\S+)\n", log.read_text("utf-8"))):
                if process.poll() is not None:
                    raise SystemExit(f"The gateway did not start:\n{log.read_text('utf-8')}")
                time.sleep(0.05)
            direct = openai.DefaultHttpxClient(trust_env=False)
            yield openai.OpenAI(base_url=f"{listening[1]}/v1", api_key=key, http_client=direct)
        finally:
            process.kill()
            process.wait()


class Echo(BaseHTTPRequestHandler):
    """An upstream that replies with the last message that it was sent."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": request["messages"][-1]["content"]}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


def first_notes(leeway: Path, tasks: list[Task]) -> list[Note]:
    """A note depends only on the messages before it, so finding it needs no model."""
    with HTTPServer(("127.0.0.1", 0), Echo) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        try:
            with gateway(leeway, f"http://127.0.0.1:{echo.server_port}", "none") as client:
                return [first_note(client, task) for task in tasks]
        finally:
            echo.shutdown()


def first_note(client: Any, task: Task) -> Note:
    for turn in range(1, MOST_TURNS + 1):
        reply = client.chat.completions.create(model="echo", **task.after(turn))
        _, mark, text = reply.choices[0].message.content.partition(MARK)
        if mark:
            return Note(turn, mark + text)
    raise SystemExit(f"The gateway added no note in {MOST_TURNS} turns of the task {task.name}.")
