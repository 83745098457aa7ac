"""Measures what recording costs the gateway, beside nginx, and what a turn costs the store.

CPU time runs until the recorder has written everything. Run plainly, it measures CPU time with
SQLite. Run through scripts/postgres, it measures PostgreSQL's rate and growth.
"""

import argparse
import http.client
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from conversations import conversation
from load import Connection, cpu_ms
from servers import Server, Servers, free_port

# A size's name, its bytes, and how many conversations make a round.
SIZES = [("2 KB", 2_000, 1_024), ("100 KB", 100_000, 128), ("1 MB", 1_000_000, 32)]
CONNECTIONS = 8


def metric(port: int, name: str) -> int:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    return sum(map(int, re.findall(rf"^leeway_recorder_{name} (\d+)", text, re.MULTILINE)))


def cost(pool: list[Connection], bodies: tuple[bytes, ...]) -> float:
    """The pause is longer than the recorder's, and an idle server takes no CPU time."""
    server = pool[0].server
    before = server.cpu_seconds()
    cpu_ms(pool, bodies)
    spent = before
    while server.cpu_seconds() - spent > 0.001:
        spent = server.cpu_seconds()
        time.sleep(0.3)
    return (server.cpu_seconds() - before) * 1e3 / len(bodies)


def report_cpu(proxies: dict[str, Server], rounds: int) -> None:
    pools = {name: [Connection(it) for _ in range(CONNECTIONS)] for name, it in proxies.items()}
    print("CPU ms per request in a conversation that was seen, and as a ratio to nginx")
    for label, size, count in SIZES:
        costs = defaultdict(list)
        for _ in range(rounds):
            new, seen = zip(*(conversation(size) for _ in range(count)), strict=True)
            for name, pool in pools.items():
                cost(pool, new)
                costs[name].append(cost(pool, seen))
        for name, times in costs.items():
            ratio = median(a / b for a, b in zip(times, costs["nginx"], strict=True))
            print(f"{label:<8}{name:<16}{median(times):>8.3f}{ratio:>8.2f}", flush=True)


def report_store(gateway: Server, console: int, postgres: str) -> None:
    """Each turn is in another run than the last, which is the worst case for batching."""

    def size() -> int:
        query = "SELECT pg_database_size(current_database())"
        return int(subprocess.check_output(["psql", "--tuples-only", "--command", query, postgres]))

    pool, before = [Connection(gateway) for _ in range(CONNECTIONS)], size()
    rounds = zip(*(conversation(2_000) for _ in range(4_096)), strict=True)
    for label, bodies in zip(["first turns", "later turns"], rounds, strict=True):
        start, target = time.perf_counter(), metric(console, "stored_total") + len(bodies)
        cpu_ms(pool, bodies)
        while metric(console, "stored_total") < target:
            time.sleep(0.05)
        rate, grown = len(bodies) / (time.perf_counter() - start), size() - before
        print(f"{label}: {rate:.0f} stored a second, {grown / len(bodies):.0f} bytes each")
        before += grown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default=Path("target/release/leeway"))
    parser.add_argument("--rounds", type=int, default=7)
    options, postgres = parser.parse_args(), os.environ.get("LEEWAY_TEST_POSTGRES")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers, console, off = Servers(stack, Path(folder)), free_port(), Path(folder, "off.toml")
        off.write_text('[console]\nrecord = "off"')
        store = f"--store={postgres or 'sqlite:///leeway.db'}"
        gateway = servers.leeway(options.leeway, store, console=console)
        if postgres:
            report_store(gateway, console, postgres)
        else:
            quiet = servers.leeway(options.leeway, f"--config={off}")
            proxies = {"nginx": servers.nginx(), "not recording": quiet, "recording": gateway}
            report_cpu(proxies, options.rounds)
        if metric(console, "dropped_total") or not metric(console, "stored_total"):
            raise SystemExit("not every turn was stored, so these figures do not count")


if __name__ == "__main__":
    main()
