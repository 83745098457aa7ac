"""Compares `leeway scan` with Python's `json.loads` over the same JSON Lines file of runs."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

ROUNDS = 9


def clocks() -> tuple[float, float]:
    """Wall time, and the CPU time of this process and its children."""
    return time.perf_counter(), sum(os.times()[:4])


def seconds(work: Callable[[], None]) -> list[float]:
    start = clocks()
    work()
    return [after - before for before, after in zip(start, clocks(), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="uncompressed JSON Lines of {id, messages}")
    parser.add_argument("--leeway", default="target/release/leeway")
    args = parser.parse_args()

    def parse() -> None:
        with args.runs.open(encoding="utf-8") as lines:
            for line in lines:
                json.loads(line)

    def scan() -> None:
        command = [args.leeway, "scan", "--json", str(args.runs)]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode not in (0, 1):
            raise SystemExit("the scan failed")

    rounds = [(seconds(parse), seconds(scan)) for _ in range(ROUNDS)]
    for index, clock in enumerate(["wall", "CPU"]):
        python, leeway = (median(t[index] for t in side) for side in zip(*rounds, strict=True))
        print(f"{clock}: json.loads {python:.2f} s, scan {leeway:.2f} s: {leeway / python:.2f}x")


if __name__ == "__main__":
    main()
