"""Compares a whole hook process with `python3 -c pass`, early and late in a session.

Each step is a shell command with 2 KB of output, recorded in SQLite. The three kinds of process
take turns.
"""

import argparse
import json
import random
import resource
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLES = 20
PLACES = (10, 1000)


def measure(command: list[str], given: str = "") -> tuple[float, float]:
    """Wall time and CPU time, in milliseconds."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, used = time.perf_counter(), cpu()
    printed = subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    if printed:
        raise SystemExit(f"the hook had something to say: {printed}")
    return (time.perf_counter() - start) * 1e3, (cpu() - used) * 1e3


def events(session: str, step: int) -> list[str]:
    letters = random.Random(step)

    def words(count: int) -> str:
        return " ".join("".join(letters.choices(string.ascii_lowercase, k=7)) for _ in range(count))

    call = {"session_id": session, "tool_name": "Bash", "tool_use_id": f"call-{step}"}
    before = {**call, "tool_input": {"command": f"cat {words(1)}"}, "hook_event_name": "PreToolUse"}
    response = {"stdout": "\n".join(words(8) for _ in range(32)), "stderr": ""}
    after = {**before, "hook_event_name": "PostToolUse", "tool_response": response}
    return [json.dumps(before), json.dumps(after)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default="target/release/leeway")
    with tempfile.TemporaryDirectory() as folder:
        hook = [str(parser.parse_args().leeway), "--store", f"sqlite:///{folder}/leeway.db"]
        hook += ["hook", "claude-code"]
        for place in PLACES:
            for step in range(max(0, place - SAMPLES // 2)):
                for event in events(f"to-{place}", step):
                    measure(hook, event)

        samples: dict[str, list[tuple[float, float]]] = {}
        for sample in range(SAMPLES):
            samples.setdefault("python3 -c pass", []).append(
                measure([sys.executable, "-c", "pass"])
            )
            for place in PLACES:
                both = events(f"to-{place}", place - SAMPLES // 2 + sample)
                for name, event in zip(("before", "after"), both, strict=True):
                    samples.setdefault(f"{name} step {place}", []).append(measure(hook, event))

    medians = {
        name: [*map(statistics.median, zip(*it, strict=True))] for name, it in samples.items()
    }
    peer_wall, peer_cpu = medians["python3 -c pass"]
    for name, (wall, cpu) in medians.items():
        print(
            f"{name:18} {wall:5.1f} ms {wall / peer_wall:.2f}x, CPU {cpu:5.1f} ms {cpu / peer_cpu:.2f}x"
        )


if __name__ == "__main__":
    main()
