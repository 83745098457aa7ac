"""The agent whose runs are in each format's store. `python agent.py FOLDER` writes a new format's."""

import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener

import leeway


def supervisor_on(file):
    """Returns the calls that really run too."""
    supervisor = leeway.Supervisor(f"sqlite:///{file}", interrupt_on={"refund": True})
    ran = []

    @supervisor.tool(effect="irreversible", key="invoice")
    def pay(invoice: str, amount: int) -> dict:
        ran.append(invoice)
        if invoice == "unlucky":
            raise ConnectionError("no answer")
        return {"receipt": invoice, "amount": amount}

    @supervisor.tool(effect="irreversible")
    def refund(amount: int) -> int:
        ran.append(amount)
        return amount

    supervisor.tool(
        lambda room: room, name="book", effect="compensatable", compensate=lambda room: None
    )
    supervisor.tool(lambda text: "sent", name="send", effect="irreversible")
    supervisor.tool(lambda query: "No results.", name="search", effect="read_only")
    return supervisor, ran


def told(supervisor, run):
    return [[event.at.isoformat(), event.kind, event.details] for event in supervisor.history(run)]


class Mute(BaseHTTPRequestHandler):
    """A model whose every reply is empty."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


def relay_loops(store):
    """One conversation that has looped, and one request that is sent again and again."""
    call = {"id": "c", "function": {"name": "search", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c", "content": "No results."}
    looped = [{"role": "assistant", "tool_calls": [call]}, result] * 12
    requests = [("relayed", looped), *[("resent", [{"role": "user", "content": "Well?"}])] * 12]
    upstream = HTTPServer(("127.0.0.1", 0), Mute)
    Thread(target=upstream.serve_forever, daemon=True).start()
    command = [sys.executable, "-m", "leeway", "serve", "--store", store, "--console=off"]
    command += ["--listen=127.0.0.1:0", f"--upstream=http://127.0.0.1:{upstream.server_port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as gateway:
        url = next(line for line in gateway.stderr if "listening on" in line).split()[-1]
        for run, messages in requests:
            body = json.dumps({"model": "scripted", "messages": messages}).encode()
            request = Request(f"{url}/v1/chat/completions", body, {"x-leeway-run": run})
            with build_opener(ProxyHandler({})).open(request) as reply:
                reply.read()
        gateway.terminate()


def write(folder):
    relay_loops(f"sqlite:///{folder}/store.db")
    supervisor, _ = supervisor_on(folder / "store.db")
    with supervisor.run("paid", goal="pay the März invoices") as run:
        run.call("pay", {"invoice": "請求書-7", "amount": 2**70}, id="call-1")
        run.call("book", {"room": 1})
        run.rollback()
        run.check(goal="pay the März invoices", progress="advancing", distance=4)
        with suppress(leeway.LoopBlocked):
            while True:
                run.call("search", {"query": "refunds"})
        run.new_task()
        run.person_spoke()
        supervisor.edit(
            run.request_approvals([leeway.Call("refund", {"amount": 9})]).reviews[0],
            {"amount": 5},
            by="finance",
        )
        run.call("refund", {"amount": 9})
    with supervisor.run("waiting") as run:
        for call in [("refund", {"amount": 3}), ("pay", {"invoice": "unlucky", "amount": 1})]:
            with suppress(leeway.NeedsReview, ConnectionError):
                run.call(*call)
    for text in ("It ships on Monday", "It ships next Monday"):
        with supervisor.run("reworded") as run, suppress(leeway.NeedsReview):
            run.call("send", {"text": text})
    with supervisor.run("drifted", goal="build the parser") as run, suppress(leeway.NeedsReview):
        run.harness().sub("write the tokenizer", distance=3)
        run.harness().run(lambda _: {"goal": "paint the shed", "distance": 4}, escalate_after=2)
    with tempfile.TemporaryDirectory() as keys:
        head = supervisor.export_audit("paid", folder / "audit.jsonl", key_file=f"{keys}/key")
    runs = {run.id: told(supervisor, run.id) for run in supervisor.runs()}
    expected = {"public_key": head.public_key, **runs}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
