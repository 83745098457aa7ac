"""Measures the TypeScript package beside the Python one, on the same work in one run.

(cd bindings/node && npm ci && npm run build)
scripts/environment bench .
.venv/bench/bin/python benches/node/run.py
"""

import json
import os
import random
import statistics
import string
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import leeway

HERE = Path(__file__).parent
ROUNDS = 7
WARM_UP = 20
STEPS = 100
CALLS = 1000
RESULT_BYTES = 2048

dice = random.Random(1)
WORDS = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(5000)]
detector = leeway.Detector()


def some_steps() -> dict[str, Any]:
    """Each has its own arguments and result, as in a healthy run."""

    def step() -> tuple[dict[str, str], str]:
        lines = "\n".join(" ".join(dice.choices(WORDS, k=10)) for _ in range(40))
        return {"path": "/".join(dice.choices(WORDS, k=3))}, lines[:RESULT_BYTES]

    return {"steps": [step() for _ in range(STEPS)]}


def some_calls(scratch: str) -> dict[str, Any]:
    invoices = ["-".join(dice.choices(WORDS, k=3)) for _ in range(CALLS)]
    return {"invoices": invoices, "folder": tempfile.mkdtemp(dir=scratch)}


def check(steps: list[tuple[dict[str, str], str]]) -> float:
    started = time.process_time()
    for step in steps:
        detector.record("read", *step)
    return (time.process_time() - started) / len(steps) * 1e6


def call(invoices: list[str], folder: str) -> float:
    supervisor = leeway.Supervisor(f"sqlite:///{folder}/python.db")

    @supervisor.tool(effect="irreversible", key="invoice")
    def pay(invoice: str, amount: int) -> dict[str, str]:
        return {"receipt": invoice}

    with supervisor.run():
        started = time.perf_counter()
        for invoice in invoices:
            pay(invoice, 120)
        return (time.perf_counter() - started) / len(invoices) * 1e6


def both(node: subprocess.Popen[str], work: dict[str, Any]) -> tuple[float, float]:
    assert node.stdin and node.stdout
    print(json.dumps(work), file=node.stdin, flush=True)
    return float(node.stdout.readline()), check(**work) if "steps" in work else call(**work)


def report(name: str, pairs: list[tuple[float, float]]) -> None:
    node, python = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(a / b for a, b in pairs)
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"{name}: {statistics.median(ratios):.2f} ({spread}); {node:.0f} and {python:.0f} µs")


def main() -> None:
    print(f"Node / Python, at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    command, pipe = ["node", str(HERE / "worker.mjs")], subprocess.PIPE
    # The system's temporary folder may be in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=HERE.parents[1] / "target") as scratch,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as node,
    ):
        checks = [both(node, some_steps()) for _ in range(WARM_UP + ROUNDS * 5)]
        report("loop check, CPU time", checks[WARM_UP:])
        calls = [both(node, some_calls(scratch)) for _ in range(1 + ROUNDS)]
        report("synced call, wall time", calls[1:])


if __name__ == "__main__":
    main()
