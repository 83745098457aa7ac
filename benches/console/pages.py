"""Times the console's pages with 1,000 runs and with 100,000, of 50 events each.

Both stores have 20 open reviews. The two consoles take turns, and a figure is a median. It uses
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

# Each page's path, and text that it must hold. RUN is drawn anew for each request.
PAGES = {
    "list": ("/runs", "Older"),
    "list, any page": ("/runs?after=RUN", "Older"),
    "list, with alarms": ("/runs?alarmed=true", "Older"),
    "inbox": ("/", "20 open reviews"),
    "run": ("/run?id=RUN", "Repeats"),
    "search, no match": ("/runs?search=nothing", "No run matches"),
    "overview, a week": ("/overview", "Tools that loop most"),
}


def new_store(folder: Path, runs: int) -> str:
    server = os.environ.get("LEEWAY_TEST_POSTGRES")
    if server is None:
        return f"sqlite:///{folder}/{runs}.db"
    psql(server, f"CREATE DATABASE runs_{runs}")
    return re.sub(r"/\w+(\?|$)", rf"/runs_{runs}\1", server, count=1)


def console(stack: ExitStack, leeway: Path, folder: Path, runs: int) -> int:
    """Starts a console on a new store, and gives its port."""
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
    return int(port[1])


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
        ports = [console(stack, options.leeway, Path(folder), runs) for runs in sizes]
        connections = [http.client.HTTPConnection("127.0.0.1", port) for port in ports]
        print(f"{'ms':<20}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>10}")
        for name, (path, wanted) in PAGES.items():
            times: list[list[float]] = [[], []]
            for _ in range(options.samples):
                for runs, connection, taken in zip(sizes, connections, times, strict=True):
                    run = f"run-{draw.randint(100, runs)}"
                    taken.append(milliseconds(connection, path.replace("RUN", run), wanted))
            small, large = map(median, times)
            print(f"{name:<20}{small:>10.2f}{large:>10.2f}{large / small:>10.2f}", flush=True)


if __name__ == "__main__":
    main()
