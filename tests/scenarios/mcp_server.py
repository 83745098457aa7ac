"""Serves a scenario's tools with the official SDK: mcp_server.py SCENARIO.

It leaves ./called after each call. While ./dies exists, it then kills the proxy that started it.
"""

import os
import signal
import sys
from pathlib import Path

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from scenario import read, run_tool

TOOLS = read(sys.argv[1])["tools"]
PROXY = os.getppid()


async def list_tools(_context, _params):
    tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in TOOLS]
    return types.ListToolsResult(tools=tools)


async def call_tool(_context, params):
    result = run_tool(TOOLS[params.name])
    Path("called").touch()
    if Path("dies").exists():
        os.kill(PROXY, signal.SIGKILL)
        os._exit(1)
    return types.CallToolResult(content=[types.TextContent(text=result)])


async def serve():
    server = Server("scenario", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(serve)
