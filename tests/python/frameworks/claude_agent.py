"""Runs the Claude Agent SDK against a model that repeats one command, and prints what it was shown.

With a session id, the model pays once instead. It is started in a network namespace of its own, since the SDK brings Claude Code with it.
"""

import asyncio
import fcntl
import json
import os
import socket
import struct
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow
from leeway import Supervisor
from leeway.adapters.claude_agent_sdk import leeway_hooks
from rig import replies
from rig.models import Turn
from rig.provider import EVENT_STREAM, Provider, Reply

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
shown, asked = [], []
SESSION, RESUMES = sys.argv[2:3], "resume" in sys.argv[3:]


def answer(request):
    if request.path.split("?")[0] != "/v1/messages":
        return Reply(status=404)
    turn = Turn("Done.")
    if request.json.get("tools"):
        shown.append(json.dumps(request.json["messages"]))
        if len(shown) <= (1 if SESSION else 20):
            turn = Turn(
                calls=[
                    (
                        "Bash",
                        {"command": "echo try >> tries; cat config.h" + " || true" * len(SESSION)},
                    )
                ]
            )
    return Reply(replies.message_events(replies.message(turn, "")), headers=EVENT_STREAM)


async def allow(tool, _arguments, _context):
    asked.append(tool)
    return PermissionResultAllow()


async def main(store, url):
    supervisor = Supervisor(store, interrupt_on={"Bash": not SESSION, "WebFetch": True})
    if SESSION:
        supervisor.declare("Bash", effect="irreversible")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none", "HOME": os.getcwd()}
    env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    options = ClaudeAgentOptions(
        hooks=leeway_hooks(supervisor), can_use_tool=allow, permission_mode="default", env=env
    )
    if SESSION:
        setattr(options, "resume" if RESUMES else "session_id", *SESSION)
    async with ClaudeSDKClient(options) as client:
        await client.query("Read the header.")
        async for _ in client.receive_response():
            pass
    print(json.dumps({"shown": shown[-1], "turns": len(shown), "asked": asked}))


if __name__ == "__main__":
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    with Provider() as provider:
        provider.answer = answer
        asyncio.run(main(sys.argv[1], provider.url))
