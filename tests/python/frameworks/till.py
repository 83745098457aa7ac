"""An MCP server whose payment fails after the money has gone."""

from mcp.server import MCPServer

server = MCPServer("till")


@server.tool()
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    raise RuntimeError("the receipt printer is jammed")


if __name__ == "__main__":
    server.run()
