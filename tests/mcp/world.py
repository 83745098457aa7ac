"""A folder with a store, a configuration and a server, and ways to reach it through the proxy."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

HERE = Path(__file__).parent
LEEWAY = os.environ.get("LEEWAY_BIN", str(HERE.parents[1] / "target/debug/leeway"))
SHOP = [sys.executable, str(HERE / "shop.py")]
TILL = [sys.executable, str(HERE / "till.py")]
MODERN = "2026-07-28"
# The longest that a test waits for something that should happen at once.
PATIENCE = 60

IRREVERSIBLE = '[tools.pay]\neffect = "irreversible"\n'
GATED = "[interrupt_on]\npay = true\n"
INVOICE = {"invoice": "inv-7", "amount": 120}


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_alive(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], check=False, capture_output=True, text=True
    )
    return state.stdout.strip()[:1] not in ("", "Z")


def text(result):
    return "\n".join(block.text for block in result.content)


def tool(name, **properties):
    """A tool as a server lists it. With no properties, it takes any."""
    schema = {"type": "object"} | ({"properties": properties} if properties else {})
    return {"name": name, "inputSchema": schema}


class World:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.server = ["--", *SHOP, "stdio"]
        self.configure("")

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def configure(self, settings):
        (self.folder / "leeway.toml").write_text(f'store = "sqlite:///leeway.db"\n{settings}')

    def offer(self, *tools):
        """Sets what till.py lists."""
        (self.folder / "tools.json").write_text(json.dumps(tools))

    def serve_http(self, style="sse", port=None, program=SHOP):
        port = port or free_port()
        self.processes.append(subprocess.Popen([*program, style, str(port)], cwd=self.folder))
        eventually(lambda: is_listening(port))
        self.server = ["--url", f"http://127.0.0.1:{port}/mcp"]
        return self.processes[-1], port

    def client(self, *flags, era=MODERN, log=sys.stderr, **options):
        """The official client, through the proxy."""
        proxy = StdioServerParameters(
            command=LEEWAY, args=["mcp", *flags, *self.server], cwd=self.folder
        )
        mode = "auto" if era == MODERN else "legacy"
        return Client(stdio_client(proxy, log), mode=mode, read_timeout_seconds=PATIENCE, **options)

    def wire(self, *flags):
        """The proxy, to be spoken to line by line."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes.append(Wire([LEEWAY, "mcp", *flags, *self.server], cwd=self.folder, **pipes))
        return self.processes[-1]

    def leeway(self, *words, check=True):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        ran = subprocess.run(
            [LEEWAY, *words], cwd=self.folder, timeout=PATIENCE, check=False, **options
        )
        assert ran.returncode == 0 or not check, ran.stderr
        return ran

    def reviews(self):
        return [
            json.loads(it) for it in self.leeway("review", "list", "--json").stdout.splitlines()
        ]

    @property
    def effects(self):
        with suppress(FileNotFoundError):
            return (self.folder / "effects").read_text().splitlines()
        return []

    @property
    def hold(self):
        return self.folder / "hold"


class Wire(subprocess.Popen):
    """A client of the stateless era that can do what the official one will not."""

    last_id = 0

    def write(self, line):
        self.stdin.write(line + b"\n")
        self.stdin.flush()

    def read(self):
        return json.loads(self.stdout.readline())

    def start_call(self, name, arguments, capabilities=None, **more):
        self.last_id += 1
        meta = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": capabilities or {},
        }
        params = {"name": name, "arguments": arguments, "_meta": meta, **more}
        request = {"jsonrpc": "2.0", "id": self.last_id, "method": "tools/call", "params": params}
        self.write(json.dumps(request).encode())

    def call(self, *call, **more):
        self.start_call(*call, **more)
        answer = self.read()
        assert answer["id"] == self.last_id
        return answer

    def ask(self, *call, **more):
        """The text of the call's result."""
        return "\n".join(it["text"] for it in self.call(*call, **more)["result"]["content"])
