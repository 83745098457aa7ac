"""Consoles, gateways and agents for the tests. All of them stay on loopback."""

import base64
import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import leeway
import pytest
from rig.gateway import CHAT, LEEWAY, Answer, wait_for
from rig.models import FAILURE
from rig.provider import PATIENCE

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
SIGNED = '[console.webhooks.pager]\nurl_env = "HOOK"\nsecret_env = "SECRET"\n'
MARKUP = "<img src=x onerror=alert(1)></textarea><script>alert(1)</script><!channel>"

on_both_stores = pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)


class Process:
    """`leeway console` or `leeway serve`, with `folder` as its home and no other variable."""

    def __init__(self, folder, command, store, config, env):
        folder.mkdir()
        (folder / "leeway.toml").write_text(config)
        self.folder, self.command = folder, [LEEWAY, *command, "--store", store]
        self.env = {"HOME": str(folder), "USER": "tester", **env}

    def start(self):
        with (self.folder / "log").open("w") as log, (self.folder / "out").open("w") as out:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=out, stderr=log
            )
        self.link = self.announced("out", r"Sign in to the console: (\S+)\n")
        self.token = self.link.partition("#")[2]
        self.port = int(self.announced("log", r"console is at http://[\d.]+:(\d+)"))
        self.url = f"http://127.0.0.1:{self.port}"
        if "serve" in self.command:
            self.gateway = int(self.announced("log", r"listening on http://[\d.]+:(\d+)"))
        return self

    def announced(self, file, pattern):
        def search():
            assert self.process.poll() is None, self.log
            return re.search(pattern, (self.folder / file).read_text())

        return wait_for(search)[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def get(self, path, **headers):
        return request(self.port, "GET", path, None, headers)

    def api(self, path):
        answer = self.get(f"/api/v1/{path}", **(bearer(self.token) if self.token else {}))
        assert answer.status == 200, answer.body
        return answer.json

    def decide(self, review, decision, **headers):
        path = f"/api/v1/reviews/{quote(review, safe='')}/decision"
        return request(self.port, "POST", path, decision, headers)

    def events(self, run, name):
        events = self.api(f"runs/{quote(run, safe='')}/events?limit=1000")["events"]
        return [it["event"][name] for it in events if name in it["event"]]


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def request(port, method, path, body, headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        reply = connection.getresponse()
        return Answer(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


def sign_in(page, console):
    page.goto(console.link)
    page.wait_for_url(f"{console.url}/")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def figures(page):
    names, values = (page.locator(f".figures {it}").all_inner_texts() for it in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


@contextmanager
def nginx(folder, config):
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    paths = "".join(f"{kind}_temp_path .; " for kind in kinds)
    (folder / "nginx.conf").write_text(config.replace("http {", f"http {{ access_log off; {paths}"))
    options = "daemon off; master_process off; pid nginx.pid; error_log stderr;"
    binary = shutil.which("nginx") or "/usr/sbin/nginx"
    process = subprocess.Popen([binary, "-p", folder, "-c", "nginx.conf", "-g", options])
    try:
        wait_for((folder / "nginx.pid").exists)
        yield
    finally:
        process.kill()
        process.wait()


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [it.getsockname()[1] for it in servers]


def new_token(name, *flags):
    """A token, and the lines of `leeway.toml` that let it in."""
    command = [LEEWAY, "console", "token", name, *flags]
    made = subprocess.run(command, capture_output=True, text=True, check=True)
    return made.stderr.split()[-1], made.stdout


def converse(port, run, result=FAILURE, between=lambda: None):
    """An agent loop through a gateway, until the model or the gateway ends it. Gives the replies."""
    messages, replies = [{"role": "user", "content": "Build it."}], []
    headers = {"x-leeway-run": run, **bearer("sk-of-a-test")}
    while True:
        body = {"model": "scripted", "messages": messages}
        try:
            answer = request(port, "POST", CHAT, body, headers)
        except http.client.IncompleteRead:
            # A balancer cannot retry once it has passed a reply's head on, so that falls to us.
            answer = request(port, "POST", CHAT, body, headers)
        assert answer.status == 200, answer.body
        replies.append(answer.json)
        message = answer.json["choices"][0]["message"]
        if not message.get("tool_calls"):
            return replies
        call = message["tool_calls"][0]["id"]
        content = result.replace("{turn}", str(len(replies) * 37 % 90))
        messages += [message, {"role": "tool", "tool_call_id": call, "content": content}]
        between()


def ask(store, run, tool="refund", **arguments):
    """Leaves a run with a request for approval, and gives the review's id."""
    supervisor = leeway.Supervisor(store=store, interrupt_on={"*": True})
    supervisor.tool(name=tool, effect="irreversible")(lambda **_: "done")
    try:
        with supervisor.run(run) as opened:
            opened.call(tool, arguments)
    except leeway.NeedsReview as needs:
        return needs.review.id
    raise AssertionError("the call ran")


def loop(store, run, tool="search", result="No results.", calls=4):
    """Leaves a run that made one call again and again."""
    supervisor = leeway.Supervisor(store=store)
    supervisor.tool(name=tool, effect="read_only")(lambda **_: result)
    with supervisor.run(run) as opened:
        for _ in range(calls):
            opened.call(tool, {"query": result})


def waiting_agent(store, run, program="agent.py"):
    """Starts `program` in a process of its own."""
    command = [sys.executable, Path(__file__).with_name(program), store, run]
    agent = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    timer = threading.Timer(3 * PATIENCE, agent.kill)
    timer.daemon = True
    timer.start()
    return agent
