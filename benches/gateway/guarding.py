"""Measures what `--guard-calls` costs, as a ratio to the same gateway without it. Linux only.

The gateways take turns within each round, and a figure is the median of the rounds. Their stores are
in memory-backed files, so a guarded call's time leaves out what its syncs would take on a disk.
"""

import argparse
import json
import re
import tempfile
import uuid
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from conversations import conversation
from load import Connection, cpu_ms, latency_ms
from provider import LOOK_ID
from run import SIZES, row
from servers import Server, Servers

RULES = """
[tools.pay]
effect = "irreversible"

[[rules]]
name = "large"
tool = "pay"
when = "args.amount > 1000000"
then = "ask"
"""
# With the preset, any call may have a command, so each is held and read.
SETTINGS = {"on": RULES, "preset": f'presets = ["coding"]\n{RULES}'}
REPLIES = {"whole": "?look", "stream": "?words"}
LONG_RUN = 1_000


def answering(size: int, stream: bool) -> tuple[bytes, bytes]:
    """A conversation whose second request has the result of the call that the provider makes."""
    new, seen = conversation(size, stream)
    turn = re.sub(rb'"call_\d+"', b'"%s"' % LOOK_ID.encode(), seen[len(new) - 2 :])
    return new, new[:-2] + turn


def report_cpu(gateways: dict[str, Server], rounds: int) -> None:
    print("CPU ms for a reply with an unguarded call, and the others' ratios to that")
    row("", "", *gateways)
    pools = {name: [Connection(server) for _ in range(8)] for name, server in gateways.items()}
    for label, size, count in SIZES:
        for reply, query in REPLIES.items():
            costs = defaultdict(list)
            for _ in range(rounds + 1):
                made = [answering(size, reply == "stream") for _ in range(min(count, 256))]
                new, seen = zip(*made, strict=True)
                for name, pool in pools.items():
                    cpu_ms(pool, new, query)
                    costs[name].append(cpu_ms(pool, seen, query))
            off = costs.pop("off")[1:]
            ratios = (
                median(a / b for a, b in zip(it[1:], off, strict=True)) for it in costs.values()
            )
            row(label, reply, f"{median(off):.3f}", *(f"{it:.2f}" for it in ratios))


def report_first_token(gateways: dict[str, Server], samples: int) -> None:
    print("\nMs to the first token, p50")
    row("", *gateways)
    for label, size, _ in SIZES:
        times = defaultdict(list)
        for _ in range(samples):
            new, seen = answering(size, stream=True)
            for name, server in gateways.items():
                connection = Connection(server)
                latency_ms(connection, new, "?words")
                times[name].append(latency_ms(connection, seen, "?stream"))
                connection.socket.close()
        row(label, *(f"{median(it):.3f}" for it in times.values()))


def pay(connection: Connection, calls: int) -> list[float]:
    """The time of each reply in a conversation where every one has a guarded call."""
    messages, times = [{"role": "user", "content": f"{uuid.uuid4()}: pay them."}], []
    for number in range(calls):
        times.append(latency_ms(connection, json.dumps({"messages": messages}).encode(), "?pay"))
        [choice] = json.loads(connection.body)["choices"]
        [call] = choice["message"]["tool_calls"]
        result = {"role": "tool", "tool_call_id": call["id"], "content": f"Paid {uuid.uuid4()}."}
        messages += [choice["message"], result]
        if "Leeway" in str(choice):
            raise SystemExit(f"call {number} was not let through: {choice}")
    return times


def report_calls(gateways: dict[str, Server], samples: int) -> None:
    print("\nMs that a guarded call adds, p50 / p99")
    row("", *SETTINGS)
    firsts, longs = {}, {}
    for name in ("off", *SETTINGS):
        connection = Connection(gateways[name])
        firsts[name] = [pay(connection, 1)[0] for _ in range(samples)]
        longs[name] = pay(connection, LONG_RUN)
    spans = {"1st": (firsts, slice(None)), "2-100": (longs, slice(1, 100))}
    for label, (times, span) in (spans | {"last 100": (longs, slice(-100, None))}).items():
        off, *others = (quantiles(it[span], n=100) for it in times.values())
        row(label, *(" / ".join(f"{it[p] - off[p]:.2f}" for p in (49, 98)) for it in others))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default=Path("target/release/leeway"))
    parser.add_argument("--peer", type=Path, help="another build, to compare with guarding off")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--samples", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ExitStack() as stack:
        servers = Servers(stack, Path(folder))

        def start(name: str, binary: Path, settings: str, *flags: str) -> Server:
            (file := servers.folder / f"{name}.toml").write_text(settings)
            store = f"--store=sqlite:///{servers.folder}/{name}.db"
            return servers.leeway(binary, f"--config={file}", store, *flags)

        gateways = {"off": start("off", options.leeway, "")}
        for name, settings in SETTINGS.items():
            gateways[name] = start(name, options.leeway, settings, "--guard-calls")
        if options.peer:
            gateways["peer"] = start("peer", options.peer, "")
        report_cpu(gateways, options.rounds)
        report_first_token(gateways, options.samples)
        report_calls(gateways, options.samples)


if __name__ == "__main__":
    main()
