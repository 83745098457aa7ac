"""Measures journalled calls on SQLite, beside DBOS steps and raw syncs on the same disk.

scripts/environment effects -r benches/effects/requirements.txt
cargo build --release --package leeway-harness --example effects
.venv/effects/bin/python benches/effects/run.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TARGET = HERE.parents[1] / "target"
LEEWAY = TARGET / "release/examples/effects"
ROUNDS = 5
LONG_RUN = 100_000
SESSIONS = (10, 1_000, 5_000)


def output(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command]).splitlines()[-1])


def leeway(measurement: str, file: Path, size: int) -> Any:
    return output(LEEWAY, measurement, f"sqlite:///{file}", size)


def syncs(file: Path, count: int) -> float:
    with file.open("wb", buffering=0) as out:
        started = time.perf_counter()
        for _ in range(count):
            out.write(bytes(4096))
            os.fdatasync(out)
        return count / (time.perf_counter() - started)


def rates(folder: Path) -> None:
    """Each round measures all in turn, and a ratio is the median of the rounds' ratios."""
    contenders: dict[str, Callable[[Path], float]] = {
        "fdatasync": lambda file: syncs(file, 1_000),
        "DBOS steps": lambda file: output(sys.executable, HERE / "dbos_steps.py", file, 500),
        "one caller": lambda file: leeway("writes", file, 2_000),
        "64 runs": lambda file: leeway("concurrent", file, 12_800),
        "read-only": lambda file: leeway("reads", file, 50_000),
    }
    rounds = [
        {name: measure(folder / f"{name[:3]}{number}") for name, measure in contenders.items()}
        for number in range(ROUNDS)
    ]
    for name in contenders:
        print(f"{name:<12}{statistics.median(it[name] for it in rounds):>9,.0f} a second")
    for name, base in [("one caller", "DBOS steps"), ("64 runs", "one caller")]:
        ratios = sorted(it[name] / it[base] for it in rounds)
        spread = f"{ratios[0]:.1f} to {ratios[-1]:.1f}"
        print(f"{name} / {base}: {statistics.median(ratios):.1f} ({spread})")


def ageing(folder: Path) -> None:
    seconds = leeway("ageing", folder / "ageing", LONG_RUN)
    print(f"call {LONG_RUN:,} / call 100: {seconds['old'] / seconds['young']:.2f}")
    for calls, name in [(LONG_RUN // 10, "reopen_tenth"), (LONG_RUN, "reopen")]:
        print(f"reopening {calls:,} calls: {seconds[name] * 1000:.0f} ms")


def process_times(*command: object) -> tuple[float, float]:
    """The milliseconds that a whole process takes: by the clock, and of CPU."""
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{command} failed")
    return (time.perf_counter() - started) * 1000, (usage.ru_utime + usage.ru_stime) * 1000


def joins(folder: Path) -> None:
    times: dict[str, list[tuple[float, float]]] = {}
    for steps in SESSIONS:
        leeway("session", folder / f"session{steps}", steps)
    # Sixteen calls take in one rewriting of the snapshot.
    for call in range(16):
        for steps in SESSIONS:
            store = f"sqlite:///{folder}/session{steps}"
            taken = process_times(LEEWAY, "hook", store, steps + call)
            times.setdefault(f"join at step {steps:,}", []).append(taken)
        times.setdefault("python -c pass", []).append(process_times(sys.executable, "-c", "pass"))
    for name, samples in times.items():
        clock, cpu = map(statistics.median, zip(*samples, strict=True))
        print(f"{name:<20}{clock:>6.1f} ms, {cpu:.1f} ms of CPU")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rates, ageing, joins)}
    # The system's temporary folder may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=TARGET) as scratch:
        for part in sys.argv[1:] or parts:
            print(f"== {part}, at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            parts[part](Path(scratch))
