"""Measures `leeway serve`, with its default settings, beside nginx and TensorZero. Linux only.

Each conversation is sent once new, and once more with one more turn. Only wrk sends a body twice.
The servers take turns within each round, and a figure is the median of the rounds.
"""

import argparse
import resource
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from conversations import conversation
from load import Connection, cpu_ms, latency_ms
from saturation import CONNECTIONS, saturated_cpu_ms
from servers import Server, Servers

# A size's name, its bytes, and how many conversations make a round.
SIZES = [("2 KB", 2_000, 1_024), ("100 KB", 100_000, 128), ("1 MB", 1_000_000, 32)]
LARGE = ("10 MB", 10_000_000, 8)
STATES = ["new", "seen"]
STREAMS = 1_000
Costs = dict[tuple[str, str, str], list[float]]


def measure_cpu(proxies: list[Server], rounds: int, connections: int) -> Costs:
    costs: Costs = defaultdict(list)
    pools = {proxy.name: [Connection(proxy) for _ in range(connections)] for proxy in proxies}
    for is_warm in [False] + [True] * rounds:
        for label, size, count in [*SIZES, LARGE]:
            requests = list(zip(*(conversation(size) for _ in range(count)), strict=True))
            for name in pools if label != LARGE[0] else ["Leeway"]:
                for state, bodies in zip(STATES, requests, strict=True):
                    cost = cpu_ms(pools[name], bodies)
                    costs[name, label, state] += [cost] * is_warm
    return costs


def report_cpu(costs: Costs) -> None:
    def cost(*key: str) -> str:
        name, label, state = key
        return f"{median(costs[name, label, state]):.3f}"

    def ratio(over: tuple[str, str, str], under: tuple[str, str, str]) -> str:
        return f"{median(a / b for a, b in zip(costs[over], costs[under], strict=True)):.2f}"

    print("CPU ms per request")
    row("", "nginx", "Leeway seen", "÷ nginx", "TensorZero", "Leeway new", "÷ TensorZero")
    for label, _, _ in SIZES:
        cells = []
        for peer, state in [("nginx", "seen"), ("TensorZero", "new")]:
            theirs, ours = (peer, label, state), ("Leeway", label, state)
            cells += [cost(*theirs), cost(*ours), ratio(ours, theirs)]
        row(label, *cells)
    for state in STATES:
        times = ratio(("Leeway", LARGE[0], state), ("Leeway", SIZES[-1][0], state))
        print(f"{LARGE[0]} costs {times} times {SIZES[-1][0]}, {state}")


def report_saturation(nginx: Server, leeway: Server, rounds: int) -> None:
    print(f"\nCPU ms per request, saturated by wrk over {CONNECTIONS} connections")
    row("", "nginx", "Leeway seen", "÷ nginx")
    for label, size, _ in SIZES:
        bodies = [conversation(size)[0] for _ in range(rounds)]
        costs = [[saturated_cpu_ms(it, body, 1) for it in (nginx, leeway)] for body in bodies]
        medians = [f"{median(column):.3f}" for column in zip(*costs, strict=True)]
        row(label, *medians, f"{median(ours / theirs for theirs, ours in costs):.2f}")


def report_latency(provider: Server, proxies: list[Server], samples: int) -> None:
    print("\nAdded ms, p50 / p99, one request at a time")
    columns = [(proxy.name, state) for proxy in proxies for state in STATES]
    row("", *(" ".join(column) for column in columns))
    connections = [Connection(server) for server in [provider, *proxies]]
    for label, size, _ in SIZES:
        times = defaultdict(list)
        for _ in range(samples):
            for state, body in zip(STATES, conversation(size), strict=True):
                for connection in connections:
                    times[connection.server.name, state].append(latency_ms(connection, body))
        cells = []
        for name, state in columns:
            through, direct = (quantiles(times[key, state], n=100) for key in (name, provider.name))
            cells.append(" / ".join(f"{through[p] - direct[p]:.2f}" for p in (49, 98)))
        row(label, *cells)


def report_streams(servers: Servers, binary: Path) -> None:
    print(f"\nPeak memory with {STREAMS:,} open streams")
    for label, size, _ in SIZES:
        leeway = servers.leeway(binary)
        connections = [Connection(leeway) for _ in range(STREAMS)]
        for connection in connections:
            connection.send(conversation(size, stream=True)[0], "?stream")
            connection.receive()
        row(label, f"{leeway.peak_megabytes():.0f} MB")
        for connection in connections:
            connection.socket.close()


def row(label: str, *cells: str) -> None:
    print(f"{label:<7}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default=Path("target/release/leeway"))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--connections", type=int, default=8, help="while CPU time is measured")
    parser.add_argument("--samples", type=int, default=500, help="of latency, at each size")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = Servers(stack, Path(folder))
        proxies = [servers.nginx(), servers.leeway(options.leeway), servers.tensorzero()]
        report_cpu(measure_cpu(proxies, options.rounds, options.connections))
        report_saturation(proxies[0], proxies[1], options.rounds)
        report_latency(servers.provider, proxies, options.samples)
        report_streams(servers, options.leeway)
        if "unread" in servers.log("Leeway"):
            raise SystemExit("Leeway did not screen every request, so its figures do not count")


if __name__ == "__main__":
    main()
