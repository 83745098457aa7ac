"""Runs the real Claude Code, with hooks and through a gateway, where there is only loopback.

It is started in a network namespace of its own. PostgreSQL is reached through a socket in `folder`.
"""

import os
import signal
import socket
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

from programs import ClaudeCode, raise_loopback
from relay import relay
from rig.gateway import Gateway, wait_for
from rig.models import Turn
from rig.provider import Provider, Reply

SETTINGS = """
[commands."tee"]
effect = "irreversible"

[prices.scripted]
input = 10
output = 10
"""


def work(agent):
    """Three commands, and one request that the provider turns away."""
    commands = ["echo one", "cat missing", "echo three"]
    turns = [*(Turn(calls=[agent.shell(it)]) for it in commands), Turn("Done.")]
    agent.script, refused = turns.__getitem__, []

    def answer(request):
        if b"No such file" not in request.body or refused:
            return agent.answer(request)
        refused.append(request)
        return Reply(b'{"type": "error"}', 429, {"retry-after": "1"})

    agent.provider.answer = answer
    assert "Done." in agent.run("Count to three.").stdout


def die(agent):
    def kill():
        wait_for((agent.work / "paid").exists)
        os.killpg(agent.process.pid, signal.SIGKILL)

    agent.script = lambda _: Turn(calls=[agent.shell("echo x | tee -a paid && sleep 5")])
    threading.Thread(target=kill).start()
    agent.run("Pay her.")


store, folder, scene = sys.argv[1], Path(sys.argv[2]), {"work": work, "die": die}[sys.argv[3]]
raise_loopback()
if port := urlsplit(store).port:
    relay(socket.create_server(("127.0.0.1", port)), socket.AF_UNIX, str(folder / "store"))
with Provider() as provider:
    gateway = Gateway(folder / "gateway", ["--upstream", provider.url, "--store", store])
    gateway.start()
    try:
        agent = ClaudeCode(folder, provider, gateway.url)
        (agent.work / "leeway.toml").write_text(f'store = "{store}"\n{SETTINGS}')
        agent.env.pop("LEEWAY_STORE", None)
        agent.leeway("hook", "install", agent.name)
        scene(agent)
    finally:
        gateway.process.terminate()
        gateway.process.wait()
