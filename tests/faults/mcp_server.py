"""An MCP server over stdio, in front of the bank. Each call says in `_meta` what is to go wrong."""

import fcntl
import json
import os
import signal
import sys
import threading
import uuid

from bank import Bank, GaveUpWaiting, Refusal

TOOLS = ["pay", "mail", "bump", "put"]

SCHEMA = {
    "type": "object",
    "properties": {
        "number": {"type": "integer"},
        "id": {"type": "string", "format": "uuid"},
        "amount": {"type": ["number", "string"], "format": "decimal"},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
        "memo": {"type": "string"},
        "currency": {"type": "string", "default": "EUR"},
    },
}


def send(request, **answer):
    os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}).encode() + b"\n")


def call(request, bank):
    tool, number = request["params"]["name"], int(request["params"]["arguments"]["number"])
    bank.faults[number] = request["params"]["_meta"]["fault"]
    try:
        receipt, _ = bank.perform(number, "put" if tool == "put" else f"{tool}-{uuid.uuid4()}")
        send(request, result={"content": [{"type": "text", "text": receipt}]})
    except RuntimeError as error:
        # The official SDKs send this code when a tool's output misses its schema.
        send(request, error={"code": -32602, "message": str(error)})
    except (Refusal, GaveUpWaiting) as error:
        send(request, result={"content": [{"type": "text", "text": str(error)}], "isError": True})


def serve(world):
    proxy = os.getppid()

    def die():
        os.kill(proxy, signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)

    bank = Bank(world, die)
    fcntl.flock(os.open(world, os.O_RDONLY), fcntl.LOCK_SH)
    for request in map(json.loads, sys.stdin):
        if request["method"] == "tools/call":
            threading.Thread(target=call, args=(request, bank), daemon=True).start()
        elif request["method"] == "tools/list":
            send(request, result={"tools": [{"name": it, "inputSchema": SCHEMA} for it in TOOLS]})
        elif "id" in request:
            send(request, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
    bank.wait_until_idle()


if __name__ == "__main__":
    serve(sys.argv[1])
