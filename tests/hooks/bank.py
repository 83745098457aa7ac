"""An MCP server whose `pay` notes a payment in ./paid, and then fails with the words in `say`.

While ./hold exists it does not answer.
"""

import json
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"say": {"type": "string"}}}


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bank", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {
            "result": {"tools": [{"name": "pay", "description": "Pays", "inputSchema": SCHEMA}]}
        }
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    with open("paid", "a") as paid:
        print("paid", file=paid)
    say = params["arguments"].get("say")
    result = {"content": [{"type": "text", "text": say or "receipt 4411"}], "isError": bool(say)}
    return None if Path("hold").exists() else {"result": result}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and (reply := answer(request["method"], request.get("params"))):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
