"""A server written with the official SDK. It notes what it does in ./effects.

Usage: shop.py stdio | sse PORT | json PORT
"""

import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("shop", log_level="ERROR")
read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True))


def note(effect):
    with open("effects", "a") as effects:
        print(effect, file=effects)


class Seat(BaseModel):
    seat: str


def ask_seat():
    return Elicit("Which seat?", Seat)


@read_only
async def look(item: str) -> str:
    return f"{item} is on the top shelf"


@read_only
async def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return f"served from {region}"


@read_only
async def build() -> str:
    raise ToolError(
        f"compiling at {datetime.now().isoformat()}\nerror: config.h: no such file or directory"
    )


@read_only
async def count(ctx: Context) -> str:
    for step in (1, 2, 3):
        await ctx.report_progress(step, 3)
    return "counted"


@server.tool()
async def pay(invoice: str, amount: int) -> str:
    """Does not answer for as long as ./hold exists."""
    note(f"pay {invoice} {amount}")
    try:
        while Path("hold").exists():
            await anyio.sleep(0.02)
    except anyio.get_cancelled_exc_class():
        note("cancelled")
        raise
    return f"paid {amount} for {invoice}"


@server.tool()
async def book(flight: str, choice: Annotated[Seat, Resolve(ask_seat)]) -> str:
    note(f"book {flight} {choice.seat}")
    return f"booked {choice.seat} on {flight}"


@server.tool()
async def crash() -> str:
    note("crash")
    os._exit(3)


@server.tool()
def start_helper() -> str:
    """Starts a process that ignores both the end of its input and SIGTERM."""
    helper = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 60"], stdin=subprocess.DEVNULL)
    return f"{os.getpid()} {helper.pid}"


@server.tool()
async def add_tool(ctx: Context) -> str:
    server.add_tool(look, name="peek", annotations=ToolAnnotations(read_only_hint=True))
    await ctx.notify_tools_changed()
    return "added"


@server.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        server.run()
    else:
        server.run("streamable-http", port=int(sys.argv[2]), json_response=sys.argv[1] == "json")
