"""Measures what rules, keys across runs and limits add to a call, beside a call without them.

cargo build --release --package leeway-harness --example rules
python3 benches/rules/run.py [rules] [sqlite] [postgres]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
LEEWAY = ROOT / "target/release/examples/rules"
ROUNDS = 5
KEYS = (1_000, int(os.environ.get("LEEWAY_BENCH_KEYS", "1000000")))


def leeway(measurement: str, store: str, size: int) -> Any:
    return json.loads(subprocess.check_output([LEEWAY, measurement, store, str(size)]))


def spread(figures: list[float], digits: int) -> str:
    low, middle, high = (f"{of(figures):.{digits}f}" for of in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def rules(_: Path) -> None:
    rounds = [leeway("rules", "memory:", 20_000) for _ in range(ROUNDS)]
    added = [(it["guarded"] - it["plain"]) * 1e6 for it in rounds]
    print(f"a call with no rules: {spread([it['plain'] * 1e6 for it in rounds], 1)} µs")
    print(f"100 rules add: {spread(added, 1)} µs")


def writes(stores: list[str]) -> None:
    for store, keys in zip(stores, KEYS, strict=True):
        leeway("fill", store, keys)
    os.sync()
    rounds = [[leeway("writes", store, 1_000) for store in stores] for _ in range(ROUNDS)]
    for place, keys in enumerate(KEYS):
        times = [it[place] for it in rounds]
        plain = spread([it["plain"] * 1e3 for it in times], 2)
        ratio = spread([it["guarded"] / it["plain"] for it in times], 2)
        print(
            f"{keys:>9,} keys: a plain write takes {plain} ms, and with a key and a limit {ratio} times that"
        )
    growth = [many["guarded"] / few["guarded"] for few, many in rounds]
    print(f"{KEYS[1]:,} keys / {KEYS[0]:,}: {spread(growth, 2)}")


def sqlite(folder: Path) -> None:
    writes([f"sqlite:///{folder}/{keys}.db" for keys in KEYS])


def postgres(_: Path) -> None:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([ROOT / "scripts/postgres"], **pipes) as server:
        assert server.stdin and server.stdout
        url = server.stdout.readline().split()[0]
        for keys in KEYS:
            print(f"CREATE SCHEMA keys_{keys}", file=server.stdin, flush=True)
            server.stdout.readline()
        writes([f"{url}?options=-csearch_path%3Dkeys_{keys}&sslmode=disable" for keys in KEYS])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rules, sqlite, postgres)}
    # The system's temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        for part in sys.argv[1:] or parts:
            print(f"== {part}, at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            parts[part](Path(scratch))
