"""Replays recorded runs through `leeway serve --max-tokens`, and prices what the provider gets.

The price is that of a prefix cache: the messages that a request shares with the one before it are
read, and the rest are written. The model's replies are the recorded ones, so this says nothing of
how pruning affects a task's success.
"""

import argparse
import gzip
import http.client
import json
import re
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Message = dict[str, Any]
CACHE_READ, CACHE_WRITE = 0.1, 1.25
# Notes and stops would change the bill too, and only pruning is measured.
NO_ALARMS = '[loops]\nchanting = false\nhighest_level = "nudge"\n[loops.tools."*"]\nexempt = true'


@dataclass
class Bill:
    """What one run's requests cost, in tokens at the uncached price."""

    cost: float = 0
    rewrites: int = 0
    largest: float = 0
    cached: list[Message] = field(default_factory=list)

    def add(self, messages: list[Message]) -> None:
        pairs = zip(self.cached, messages, strict=False)
        shared = next((i for i, (old, new) in enumerate(pairs) if old != new), len(self.cached))
        read, written = (sum(map(tokens, part)) for part in (messages[:shared], messages[shared:]))
        self.cost += CACHE_READ * read + CACHE_WRITE * written
        self.rewrites += shared < len(self.cached)
        self.largest, self.cached = max(self.largest, read + written), messages


def tokens(message: Message) -> float:
    calls = (call["function"] for call in message.get("tool_calls") or [])
    characters = sum(len(call["name"]) + len(call["arguments"]) for call in calls)
    return (characters + len(message.get("content") or "")) / 4


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def gateway(leeway: Path, max_tokens: int) -> Iterator[http.client.HTTPConnection]:
    """A connection on which each request is answered with what the provider would have got."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as echo, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        Path(home, "leeway.toml").write_text(NO_ALARMS)
        command = [str(leeway.resolve()), "serve", "--listen=127.0.0.1:0", "--console=off"]
        command += [f"--upstream=http://127.0.0.1:{echo.server_port}", f"--max-tokens={max_tokens}"]
        with subprocess.Popen(command, cwd=home, env={"HOME": home}, stderr=subprocess.PIPE) as run:
            try:
                assert run.stderr
                said = run.stderr.readline().decode()
                address = re.search(r"listening on http://(\S+)", said)
                if not address:
                    raise SystemExit(f"the gateway did not start: {said}")
                threading.Thread(target=run.stderr.read, daemon=True).start()
                yield http.client.HTTPConnection(address[1])
            finally:
                run.kill()


def replay(
    connection: http.client.HTTPConnection, requests: list[list[Message]]
) -> tuple[Bill, Bill]:
    whole, pruned = Bill(), Bill()
    for messages in requests:
        connection.request("POST", "/v1/chat/completions", json.dumps({"messages": messages}))
        whole.add(messages)
        pruned.add(json.load(connection.getresponse())["messages"])
    return whole, pruned


def runs(path: Path) -> Iterator[list[list[Message]]]:
    """Each run's requests: the messages before each reply."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        for line in lines:
            messages = json.loads(line)["messages"]
            yield [messages[:i] for i, reply in enumerate(messages) if reply["role"] == "assistant"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="JSON Lines of {messages} in OpenAI Chat format")
    parser.add_argument("--leeway", type=Path, default=Path("target/release/leeway"))
    parser.add_argument("--max-tokens", type=int, default=16_000)
    parser.add_argument("--least-turns", type=int, default=40)
    options = parser.parse_args()
    with gateway(options.leeway, options.max_tokens) as connection:
        long = (requests for requests in runs(options.runs) if len(requests) >= options.least_turns)
        bills = [replay(connection, requests) for requests in long]
    if not bills:
        raise SystemExit(f"no run has {options.least_turns} turns")
    wholes, pruneds = zip(*bills, strict=True)
    ratios = [pruned.cost / whole.cost for whole, pruned in bills]
    total = sum(bill.cost for bill in pruneds) / sum(bill.cost for bill in wholes)
    steps = [bill.rewrites for bill in pruneds if bill.rewrites]
    print(f"runs: {len(bills)}, of which {len(steps)} were pruned, in {sum(steps)} steps")
    print(f"input bill against not pruning: {total:.3f}")
    print(f"by run: best {min(ratios):.2f}, median {statistics.median(ratios):.2f}, ", end="")
    print(f"worst {max(ratios):.2f}; {sum(ratio > 1 for ratio in ratios)} cost more")
    before, after = (statistics.median(bill.largest for bill in side) for side in (wholes, pruneds))
    print(f"a run's largest request, median: {before:,.0f} tokens, and {after:,.0f} pruned")


if __name__ == "__main__":
    main()
