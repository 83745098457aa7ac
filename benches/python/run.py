"""Measures the Python package beside laserbrain's `check` and DBOS steps, in one run.

scripts/environment bench -r benches/python/requirements.txt .
.venv/bench/bin/python benches/python/run.py
"""

import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import laserbrain  # type: ignore[import-not-found, import-untyped, unused-ignore]
import leeway

ROOT = Path(__file__).parents[2]
ROUNDS = 7
BATCH = 100
LONG_RUN = 100_000
RESULT_BYTES = 2048

dice = random.Random(1)
WORDS = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(5000)]
LINES = [" ".join(dice.choices(WORDS, k=10)) for _ in range(200_000)]


def microseconds(work: Callable[[], object]) -> float:
    """Of CPU, for each of a batch."""
    started = time.thread_time()
    work()
    return (time.thread_time() - started) / BATCH * 1e6


def steps(detector: leeway.Detector) -> float:
    """Each has its own arguments and result, as in a healthy run."""
    batch = [
        ({"path": "/".join(dice.choices(WORDS, k=3))}, "\n".join(dice.choices(LINES, k=40)))
        for _ in range(BATCH)
    ]
    cut = [(arguments, result[:RESULT_BYTES]) for arguments, result in batch]
    return microseconds(lambda: [detector.record("read", *step) for step in cut])


def checks() -> float:
    """With no key it stays offline. It slows as its history grows, so each batch has a new one."""
    check, goal = laserbrain.Harness().check, "build the JSON parser"
    return microseconds(lambda: [check(goal, "advancing", 10 - it // 10) for it in range(BATCH)])


def calls(file: Path, count: int) -> float:
    supervisor = leeway.Supervisor(f"sqlite:///{file}")

    @supervisor.tool(effect="irreversible", key="invoice")
    def pay(invoice: str, amount: int) -> dict[str, str]:
        return {"receipt": invoice}

    invoices = ["-".join(dice.choices(WORDS, k=3)) for _ in range(count)]
    with supervisor.run():
        started = time.perf_counter()
        for invoice in invoices:
            pay(invoice, 120)
        return count / (time.perf_counter() - started)


def dbos_steps(file: Path, count: int) -> float:
    command = [sys.executable, str(ROOT / "benches/effects/dbos_steps.py"), str(file), str(count)]
    return float(subprocess.check_output(command).splitlines()[-1])


def report(name: str, unit: str, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(a / b for a, b in pairs)
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"{name}: {statistics.median(ratios):.2f} ({spread}); {ours:.0f} and {theirs:.0f} {unit}")


def main() -> None:
    print(f"At a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    young, old = [leeway.Detector() for _ in range(ROUNDS)], leeway.Detector()
    for detector in [*young, *[old] * (LONG_RUN // BATCH)]:
        steps(detector)
    report("loop check / laserbrain", "µs", [(steps(old), checks()) for _ in range(ROUNDS * 5)])
    report(f"step {LONG_RUN:,} / step {BATCH}", "µs", [(steps(old), steps(it)) for it in young])
    # The system's temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        pairs = [
            (calls(Path(scratch, f"ours{it}"), 2000), dbos_steps(Path(scratch, f"dbos{it}"), 500))
            for it in range(ROUNDS)
        ]
    report("synced calls / DBOS", "a second", pairs)


if __name__ == "__main__":
    main()
