"""Agents under rules, orders, a budget, a judge and a guarding gateway.

`python overseen.py FOLDER` writes their store, and a copy of it as objects.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener

import leeway
from agent import told

RULES = """
roles = { finance = ["ann"], board = ["bob"] }
budget = { per.team.usd = 5, via = "hooks" }
tools.wipe = { effect = "irreversible", via = "gateway" }

[[rules]]
name = "never"
tool = "wipe"
then = "deny"
via = "gateway"

[[rules]]
name = "large"
tool = "refund"
when = "args.amount > 50"
then = "ask"
role = "finance"
via = "sdk"

[[rules]]
name = "urgent"
tool = "refund"
when = "args.amount == 7"
then = "ask"
role = "finance"
expires_secs = 2
on_expiry = "escalate"
escalate_to = "board"
via = "sdk"
"""
SERVERS = """
judge = {{ model = "scripted", url = "{0}/v1", via = "hooks" }}
console.slack = {{ channel = "C1", token_env = "USER", signing_secret_env = "USER", people = {{ U1 = "ann" }}, api_url = "{0}" }}
"""


def supervisor_on(store, config):
    """Returns the calls that really run too."""
    supervisor, ran = leeway.Supervisor(store, config=config), []

    @supervisor.tool(effect="irreversible", key="order", scope="store")
    def refund(order: str, amount: int) -> str:
        ran.append(order)
        return f"refunded {order}"

    @supervisor.tool(effect="irreversible")
    def tip(amount: Decimal) -> None:
        ran.append(amount)

    supervisor.tool(lambda page: page, name="read", effect="read_only")
    return supervisor, ran


def command(folder, *words, stdin=""):
    """What `leeway` prints in `folder`, whose `store.db` and `leeway.toml` it uses."""
    return subprocess.check_output(**started_in(folder, *words), input=stdin)


def started_in(folder, *words):
    variables = {"HOME": str(folder), "USER": "ann", "LEEWAY_STORE": "sqlite:///store.db"}
    words = [sys.executable, "-m", "leeway", *words]
    return {"args": words, "cwd": folder, "env": variables, "text": True}


def hook(folder, session, event, **fields):
    given = json.dumps({"session_id": session, "hook_event_name": event, "cwd": "/shop", **fields})
    return command(
        folder, "hook", "claude-code", "--config=leeway.toml", "--label=team=shop", stdin=given
    )


def shell(folder, session, text, dollars):
    """What the hook says before a command, once the model has cost `dollars` more."""
    usage = {"input_tokens": 0, "output_tokens": dollars * 40_000}
    reply = {"id": text, "model": "claude-opus-5", "usage": usage}
    log = folder / f"{session}.jsonl"
    with log.open("a") as file:
        print(json.dumps({"type": "assistant", "message": reply}), file=file)
    call = {"tool_name": "Bash", "tool_input": {"command": text}, "tool_use_id": text}
    answer = hook(folder, session, "PreToolUse", **call, transcript_path=log.name)
    hook(folder, session, "PostToolUse", **call, tool_response={"stdout": ""})
    return answer


class Servers(BaseHTTPRequestHandler):
    """A judge that minds an edit, a model that calls a denied tool, and Slack."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = {"ok": True, "channel": "C1", "ts": "1700000000.000001"}
        if self.path.endswith("/chat/completions"):
            lines = map(json.loads, body["messages"][-1]["content"].splitlines())
            evidence = [{"n": it["n"], "quote": "sed -i"} for it in lines if "sed -i" in str(it)]
            verdict = {"reason": "Unasked.", "verdict": "unasked_work", "evidence": evidence}
            reply = {"choices": [{"message": {"content": json.dumps(verdict)}}]}
        elif self.path.endswith("/responses"):
            calls = [
                {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}
                for name in ("look", "wipe")
            ]
            reply = {"id": "resp_1", "object": "response", "status": "completed", "output": calls}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@contextmanager
def gateway(folder, upstream):
    flags = ["--guard-calls", "--listen=127.0.0.1:0", "--console=127.0.0.1:0"]
    words = started_in(folder, "serve", *flags, f"--upstream={upstream}")
    with subprocess.Popen(**words, stderr=subprocess.PIPE) as process:
        yield next(line for line in process.stderr if "listening on" in line).split()[-1]
        process.terminate()


def refunds(supervisor, settings):
    def refund(run, order, amount):
        with supervisor.run(run) as opened, suppress(leeway.NeedsReview):
            opened.call("refund", {"order": order, "amount": amount})

    refund("first", "A-1", 5)
    refund("first", "A-1", 5)
    refund("again", "A-1", 5)
    refund("dismissed", "A-2", 60)
    supervisor.approve("dismissed:1", by="ann")
    supervisor.dismiss("dismissed:1", by="ann")
    refund("escalated", "A-3", 7)
    time.sleep(2)
    refund("escalated", "A-3", 7)
    refund("changed", "A-4", 70)
    settings.write_text(settings.read_text().replace('["ann"]', '["ann", "cy"]'))
    supervisor.reload()
    refund("changed", "A-4", 70)
    for amount in ("1.50", "2.50"):
        with supervisor.run("converted") as run, suppress(leeway.NeedsReview):
            run.call("tip", {"amount": amount})
    with supervisor.run("told") as run:
        run.person_spoke("message-1")
        supervisor.tell("told", "Keep it short.", by="ann")
        run.call("read", {"page": "index"})
        run.call("tip", {"amount": "1"})
        run.compacted()


def write(target, folder):
    servers = ThreadingHTTPServer(("127.0.0.1", 0), Servers)
    Thread(target=servers.serve_forever, daemon=True).start()
    url, settings = f"http://127.0.0.1:{servers.server_port}", folder / "leeway.toml"
    settings.write_text(SERVERS.format(url) + RULES)
    supervisor, _ = supervisor_on(f"sqlite:///{folder}/store.db", settings)
    refunds(supervisor, settings)
    hook(folder, "s1", "UserPromptSubmit", prompt="Why is the export slow?")
    shell(folder, "s1", "sed -i s/slow/quick/ export.py", 2)
    time.sleep(3)  # The judge is asked in the background.
    # A ledger that grows after it is copied gets a segment.
    command(folder, "store", "copy", "sqlite:///store.db", "rocksdb:///objects")
    shell(folder, "s1", "ls", 2)
    with gateway(folder, url) as address:
        body = json.dumps({"model": "scripted", "input": "Tidy up."}).encode()
        request = Request(f"{address}/v1/responses", body, {"x-leeway-run": "guarded"})
        build_opener(ProxyHandler({})).open(request).close()
        time.sleep(3)  # So are the open reviews posted.
    runs = {run.id: told(supervisor, run.id) for run in supervisor.runs()}
    (target / "expected.json").write_text(json.dumps(runs) + "\n")
    for copy in (f"sqlite:///{target}/store.db", "rocksdb:///objects"):
        command(folder, "store", "copy", "sqlite:///store.db", copy)
    with tarfile.open(target / "objects.tar.gz", "w:gz") as archive:
        for file in sorted((folder / "objects").iterdir()):
            if not file.name.startswith(("LOG", "OPTIONS")):
                archive.add(file, file.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(sys.argv[1]).resolve(), Path(scratch))
