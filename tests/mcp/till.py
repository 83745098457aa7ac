"""A server on the official SDK's low level, whose tools are whatever ./tools.json lists.

Each call is noted in ./effects, and then ends as its `then` argument says.
Usage: till.py stdio | sse PORT | json PORT
"""

import json
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


def note(effect):
    """Returns how many there have been."""
    with open("effects", "a") as effects:
        print(effect, file=effects)
    return len(Path("effects").read_text().splitlines())


async def list_tools(_context, _params):
    return types.ListToolsResult.model_validate(
        {"tools": json.loads(Path("tools.json").read_text())}
    )


async def call_tool(_context, params):
    count = note(params.name)
    match params.arguments.get("then"):
        case int(code):
            raise MCPError(code, "the receipt could not be made")
        case "ask":
            form = {"message": "Receipt?", "requestedSchema": {"type": "object", "properties": {}}}
            question = {"receipt": {"method": "elicitation/create", "params": form}}
            return types.InputRequiredResult.model_validate({"inputRequests": question})
        case dict(result):
            return types.CallToolResult.model_validate(result)
    return types.CallToolResult(content=[types.TextContent(text=f"receipt {count}")])


server = Server("till", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        anyio.run(serve_stdio)
    else:
        app = server.streamable_http_app(json_response=sys.argv[1] == "json")
        uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
