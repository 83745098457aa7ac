"""Soaks `leeway serve` in streams, loops, hang-ups and upstream faults. Linux only.

It fails if memory still grows once the caches are full, or if a file is left open.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

from conversations import conversation
from load import HEAD
from provider import END, EVENT, LENGTH, STREAM, WHOLE, call, chunk, stream_with, whole_with
from servers import Server, Servers

CLIENTS = 16
PAUSE_SECONDS = 0.25
IDLE_SECONDS = 2
TOLERATED_GROWTH = 1.1
CHANT = EVENT.replace(b"Scripted.", b"I will look at the same file once more. ")
RULES = """
tools.pay.effect = "irreversible"
rules = [
  { name = "too-much", tool = "pay", when = "args.amount > 1000", then = "deny" },
  { name = "large", tool = "pay", when = "args.amount > 100", then = "ask" },
]
"""

# What the provider sends, whether it then stays silent, and what the client must be sent.
CASES = {
    "whole": (WHOLE, False, b"Scripted."),
    "stream": (STREAM + chunk(EVENT) * 20 + chunk(b"data: [DONE]\n\n") + END, False, b"[DONE]"),
    "chant": (STREAM + chunk(CHANT) * 200, True, b"cut short"),
    "refusal": (b"HTTP/1.1 429 Slow down\r\ncontent-length: 0\r\n\r\n", False, b" 429 "),
    "no-reply": (b"", False, b"upstream_failed"),
    "not-http": (b"\0\1\2\r\n\r\n", False, b"upstream_failed"),
    "broken-stream": (STREAM, False, b"upstream_failed"),
    "silence": (b"", True, b"upstream_timeout"),
    "silent-stream": (STREAM, True, b"upstream_timeout"),
    "hang-up-in-stream": (STREAM, True, b"Scripted."),
    "hang-up-in-wait": (b"", True, b""),
    "hang-up-in-body": (b"", True, b""),
    "loop": (b"", False, b"x-leeway-stop"),
}
# The ids of these calls are made anew for each reply.
GUARDED_CASES = {
    "released": (whole_with(call("pay", amount=5)), False, b'"pay"'),
    "released-stream": (stream_with(call("pay", amount=5), 20), False, b"[DONE]"),
    "denied-stream": (stream_with(call("pay", amount=5000), 20), False, b"too-much"),
    "waiting-stream": (stream_with(call("pay", amount=500), 20), False, b"waits for a person"),
    "hang-up-in-held-stream": (stream_with(call("pay", amount=500), 20), False, b": waiting"),
    "broken-held-stream": (stream_with(call("pay", amount=5), 20)[:-99], False, b"upstream_failed"),
}


async def provide(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(LENGTH.findall(head)[0]))
        reply, stays_silent, _ = CASES[re.findall(r"\?(\S+)", head.decode())[0]]
        reply = re.sub(rb"call_[0-9a-f]{32}", b"call_" + uuid.uuid4().hex.encode(), reply)
        writer.write(reply.replace(b"\r\n", b"\r\nconnection: close\r\n", 1))
        if stays_silent:
            await reader.read()
    writer.close()


def body_of(case: str) -> bytes:
    body, _ = conversation(random.choice([2_000, 2_000, 20_000, 100_000]), stream="stream" in case)
    if case != "loop":
        return body
    request = json.loads(body)
    call = {"id": "again", "function": {"name": "search", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "again", "content": "No results."}
    request["messages"] += [{"role": "assistant", "tool_calls": [call]}, result] * 15
    return json.dumps(request).encode()


async def ask(gateway: Server, case: str) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
    body, expected, got = body_of(case), CASES[case][2], b""
    writer.write(HEAD.format(f"{gateway.route}?{case}", len(body)).encode())
    writer.write(body[:-100] if case == "hang-up-in-body" else body)
    await asyncio.sleep(0.02)
    while expected not in got:
        if not (more := await asyncio.wait_for(reader.read(1 << 16), 60)):
            raise SystemExit(f"{case}: {expected!r} was not in {got[:500]!r}")
        got += more
    writer.close()


def held(gateway: Server) -> tuple[float, int]:
    """Its megabytes, and its open files."""
    process = Path(f"/proc/{gateway.pid}")
    kilobytes = int((process / "status").read_text().split("VmRSS:")[1].split()[0])
    return kilobytes * 1024 / 1e6, len(list((process / "fd").iterdir()))


async def soak(servers: Servers, binary: Path, seconds: float, guards: bool) -> None:
    provider = await asyncio.start_server(provide, "127.0.0.1", 0)
    settings = f"[gateway]\nidle_timeout_secs = {IDLE_SECONDS}\n"
    if guards:
        settings = f"{RULES}{settings}guard_calls = true\napproval_wait_secs = {IDLE_SECONDS}\n"
        CASES.update(GUARDED_CASES)
    (servers.folder / "leeway.toml").write_text(settings)
    gateway = servers.leeway(binary, upstream=provider.sockets[0].getsockname()[1])
    counts, end = Counter[str](), time.monotonic() + seconds

    async def client() -> None:
        while time.monotonic() < end:
            await ask(gateway, case := random.choice(list(CASES)))
            counts[case] += 1
            await asyncio.sleep(PAUSE_SECONDS)

    async def files_at_rest() -> int:
        await asyncio.sleep(2 * IDLE_SECONDS)
        return held(gateway)[1]

    await asyncio.gather(*(ask(gateway, case) for case in CASES))
    files_before, samples = await files_at_rest(), []
    clients = asyncio.gather(*(client() for _ in range(CLIENTS)))
    while not clients.done():
        samples.append(held(gateway))
        await asyncio.sleep(1)
    await clients
    files_after, quarter = await files_at_rest(), len(samples) // 4
    quarters = [samples[n * quarter : (n + 1) * quarter] for n in range(4)]
    megabytes = [median(memory for memory, _ in it) for it in quarters]
    print(f"{counts.total():,} requests, at least {min(counts.values()):,} of each kind")
    print("MB in each quarter:", *(f"{it:.0f}" for it in megabytes))
    print("Most files in each quarter:", *(max(files for _, files in it) for it in quarters))
    print(f"Files at rest: {files_before} before, {files_after} after")
    if megabytes[3] > megabytes[1] * TOLERATED_GROWTH or files_after > files_before:
        raise SystemExit("it does not stay flat")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default=Path("target/release/leeway"))
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--guard-calls", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = Servers(stack, Path(folder))
        asyncio.run(soak(servers, options.leeway, options.minutes * 60, options.guard_calls))


if __name__ == "__main__":
    main()
