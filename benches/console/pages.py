"""Times the console's pages with 1,000 runs and with 100,000, of 50 events each.

A tenth of each store's runs have an open review. The two consoles take turns, and a figure is a
median. The first request for each page, which may have to read the store, is given apart. It uses
SQLite, or PostgreSQL when it is run through scripts/postgres.
"""

import argparse
import http.client
import os
import random
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from fill import fill, psql

# Each page's path, and text that it must hold. RUN and WAITING are drawn anew for each request.
PAGES = {
    "inbox": ("/", "0 open reviews"),
    "inbox, any page": ("/?after=WAITING:1", "May <code>pay"),
    "inbox, an argument": ("/?search=WAITING+A-", "May <code>pay"),
    "inbox, two words": ("/?search=ship+lamp", "May <code>pay"),
    "agents": ("/agents", "Needs 1 person"),
    "runs": ("/runs", "Older"),
    "runs, any page": ("/runs?after=RUN", "Older"),
    "runs, with alarms": ("/runs?alarmed=true", "Older"),
    "runs, an id": ("/runs?search=RUN", "of order"),
    "runs, two words": ("/runs?search=lamp+refund", "Refund the lamp"),
    "runs, no match": ("/runs?search=nothing", "No run matches"),
    "a run": ("/run?id=RUN", "Repeats"),
    "rules": ("/rules", "per-order"),
    "keys": ("/keys", "Older"),
    "overview, a week": ("/overview", "Tools that loop most"),
    "overview, 30 days": ("/overview?days=30", "Tools that loop most"),
}


def new_store(folder: Path, runs: int) -> str:
    server = os.environ.get("LEEWAY_TEST_POSTGRES")
    if server is None:
        return f"sqlite:///{folder}/{runs}.db"
    psql(server, f"CREATE DATABASE runs_{runs}")
    return re.sub(r"/\w+(\?|$)", rf"/runs_{runs}\1", server, count=1)


def console(stack: ExitStack, leeway: Path, folder: Path, runs: int) -> tuple[int, int]:
    """Starts a console on a new store, and gives its port and its process id."""
    store = new_store(folder, runs)
    env = {"HOME": str(folder), "LEEWAY_STORE": store}
    command = [str(leeway.resolve()), "console", "--listen=127.0.0.1:0"]
    # Any command that opens the store makes its tables.
    if store.startswith("sqlite:"):
        Path(store.removeprefix("sqlite:///")).touch()
    subprocess.run([command[0], "runs"], cwd=folder, env=env, check=True, capture_output=True)
    fill(store, runs)
    process = subprocess.Popen(
        command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    port = re.search(rb":(\d+)/", process.stdout.readline() if process.stdout else b"")
    if not port:
        raise SystemExit("the console did not start")
    return int(port[1]), process.pid


def milliseconds(connection: http.client.HTTPConnection, path: str, wanted: str) -> float:
    before = time.perf_counter()
    connection.request("GET", path)
    page = connection.getresponse().read()
    elapsed = time.perf_counter() - before
    if wanted.encode() not in page:
        raise SystemExit(f"{path} lacks {wanted!r}: {page[-500:]!r}")
    return elapsed * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default=Path("target/release/leeway"))
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=101)
    options = parser.parse_args()
    sizes, draw = [1_000, options.runs], random.Random(1)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        consoles = [console(stack, options.leeway, Path(folder), runs) for runs in sizes]
        connections = [http.client.HTTPConnection("127.0.0.1", port) for port, _ in consoles]
        print(f"{'ms':<20}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>10}{'first':>10}")
        for name, (path, wanted) in PAGES.items():
            times: list[list[float]] = [[], []]
            for _ in range(options.samples):
                for runs, connection, taken in zip(sizes, connections, times, strict=True):
                    drawn = path.replace("RUN", f"run-{draw.randint(100, runs)}")
                    drawn = drawn.replace("WAITING", f"run-{draw.randrange(10, runs - 300, 10)}")
                    taken.append(milliseconds(connection, drawn, wanted))
                if len(times[0]) == 1:
                    # A slow first request may outlast the other console's idle connection.
                    connections[0].close()
            small, large = map(median, times)
            medians = f"{small:>10.2f}{large:>10.2f}{large / small:>10.2f}"
            print(f"{name:<20}{medians}{times[1][0]:>10.0f}", flush=True)
        resident = ["ps", "-o", "rss=", "-p"]
        memory = [int(subprocess.check_output([*resident, str(pid)])) >> 10 for _, pid in consoles]
        print(f"{'memory, MB':<20}{memory[0]:>10}{memory[1]:>10}")


if __name__ == "__main__":
    main()
