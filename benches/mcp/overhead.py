"""Compares a read-only call through `leeway mcp` with the same call made directly.

Both use the official Python client and server over stdio, and take turns call by call.
"""

import argparse
import asyncio
import hashlib
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal

from mcp import Client, StdioServerParameters  # type: ignore[import-not-found, unused-ignore]

SERVER = [sys.executable, str(Path(__file__).resolve().parents[2] / "tests/mcp/shop.py"), "stdio"]
WARM_UP, CALLS = 100, 2000


def item(number: int) -> str:
    """A word that differs for each number, so that the calls are no loop."""
    return "".join(chr(97 + byte % 26) for byte in hashlib.sha256(b"%d" % number).digest()[:9])


async def compare(leeway: Path, mode: Literal["auto", "legacy"], folder: str) -> None:
    def connect(command: list[str]) -> Client:
        server = StdioServerParameters(command=command[0], args=command[1:], cwd=folder)
        return Client(server, mode=mode)

    async def seconds(client: Client, number: int) -> float:
        arguments, start = {"item": item(number)}, time.perf_counter()
        result = await client.call_tool("look", arguments)
        elapsed = time.perf_counter() - start
        if result.is_error or len(result.content) != 1:
            raise SystemExit(f"the call was not simply relayed: {result}")
        return elapsed

    proxy = [str(leeway), "mcp", "--store", "sqlite:///leeway.db", "--", *SERVER]
    async with connect(SERVER) as direct, connect(proxy) as proxied:
        pairs = [
            (await seconds(direct, n), await seconds(proxied, n)) for n in range(WARM_UP + CALLS)
        ]
        alone, through = (statistics.median(it) * 1e3 for it in zip(*pairs[WARM_UP:], strict=True))
        times = f"direct {alone:.3f} ms, through the proxy {through:.3f} ms"
        print(f"{direct.protocol_version}: {times}: {through / alone:.2f}x")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default="target/release/leeway")
    leeway = parser.parse_args().leeway.resolve()
    with tempfile.TemporaryDirectory() as folder:
        await compare(leeway, "auto", folder)
        await compare(leeway, "legacy", folder)


if __name__ == "__main__":
    asyncio.run(main())
