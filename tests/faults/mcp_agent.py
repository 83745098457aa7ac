"""The MCP agent. It reads orders, one attempt a line, and starts a proxy and a server for each."""

import fcntl
import itertools
import json
import os
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path

from bank import TIMEOUT, Bank

SETTINGS = f"""
lease_secs = 600
[tools]
pay = {{ effect = "irreversible", key = ["number", "id"], volatile = ["memo"], timeout_secs = {TIMEOUT} }}
mail = {{ effect = "irreversible", timeout_secs = {TIMEOUT} }}
bump = {{ effect = "read_then_write", timeout_secs = {TIMEOUT} }}
put = {{ effect = "idempotent", timeout_secs = {TIMEOUT} }}
"""


class Killed(Exception):
    """The proxy is gone."""


class Client:
    def __init__(self, leeway, orders):
        settings = Path(orders["world"]).with_name("leeway.toml")
        settings.write_text(SETTINGS)
        server = [sys.executable, "-S", Path(__file__).with_name("mcp_server.py"), orders["world"]]
        command = [
            leeway,
            "--store",
            orders["store"],
            "--config",
            settings,
            "mcp",
            "--run",
            orders["run"],
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.proxy = subprocess.Popen([*command, "--", *server], bufsize=0, **pipes)
        self._ids, self._answers = itertools.count(), queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, method, params, patience=None):
        """The answer, or nothing if the request was cancelled after `patience` seconds."""
        id = next(self._ids)
        self._send(id=id, method=method, params=params)
        try:
            while (answer := self._answers.get(timeout=patience)) and answer.get("id") != id:
                pass
        except queue.Empty:
            return self._send(method="notifications/cancelled", params={"requestId": id})
        if answer is None:
            raise Killed
        return answer

    def _send(self, **message):
        try:
            self.proxy.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        except BrokenPipeError:
            raise Killed from None

    def _listen(self):
        with open(self.proxy.stdout.fileno(), closefd=False) as lines:
            for line in lines:
                if line.endswith("\n"):
                    self._answers.put(json.loads(line))
        self._answers.put(None)


def achieve(client, step, bank):
    number, results = step["number"], 0
    for attempt in step["tries"]:
        if results > step["repeats"]:
            break
        bank.arm(number, attempt)
        call = {"name": step["tool"], "arguments": attempt["arguments"], "_meta": attempt}
        answer = client.ask(
            "tools/call", call, attempt["delay"] if attempt["fault"] == "cancellation" else None
        )
        if answer is None:
            bank.world.note("fault", number, "cancellation")
        # A duplicate's refusal has the first result too.
        elif found := re.search(r"receipt for \d+ under [\w-]+", json.dumps(answer)):
            results += 1
            bank.answered(number, found[0], attempt)
    return results > 0


def work(leeway, orders):
    client = Client(leeway, orders)

    def die():
        client.proxy.kill()
        client.proxy.wait()

    bank, done = Bank(orders["world"], die), None
    try:
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "agent"},
        }
        client.ask("initialize", hello)
        done = all([achieve(client, step, bank) for step in orders["steps"]])  # noqa: C419
    except Killed:
        pass
    client.proxy.stdin.close()
    status = client.proxy.wait()
    assert status in (0, -9), f"the proxy broke, with status {status}"
    bank.wait_until_idle()
    client.proxy.stdout.close()
    # A server outlives a killed proxy for a moment, and holds this lock while it lives.
    with open(orders["world"]) as world:
        fcntl.flock(world, fcntl.LOCK_EX)
    return done if status == 0 else None


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(work(os.environ["LEEWAY"], json.loads(line))), flush=True)
