"""Compares a whole hook process with `python3 -c pass`, early and late in a session.

The settings have the preset and a keyed tool. One step in ten pays a new invoice, one in a thousand
opens an issue, and the rest are shell calls with 2 KB of output. All are recorded in SQLite, and
the kinds of process that are measured take turns.
"""

import argparse
import json
import os
import random
import resource
import statistics
import string
import subprocess
import tempfile
import time
import venv
from pathlib import Path

SAMPLES = 20
PLACES = (10, 10_000)
KINDS = ("shell", "keyed", "once")
SETTINGS = """
presets = ["coding"]
tools.mcp__billing__pay = { effect = "irreversible", key = ["invoice"] }
"""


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


def events(session: str, step: int, kind: str) -> list[str]:
    letters = random.Random(step)

    def words(count: int) -> str:
        return " ".join("".join(letters.choices(string.ascii_lowercase, k=7)) for _ in range(count))

    tool, arguments = "Bash", {"command": f"cd src && grep -rn {words(2)} | head -32"}
    output = "\n".join(words(8) for _ in range(32))
    if kind == "keyed":
        tool, arguments, output = "mcp__billing__pay", {"invoice": session + words(1)}, words(2)
    elif kind == "once":
        arguments = {"command": f"gh issue create --title '{session} {words(3)}'"}
        output = f"https://github.com/acme/shop/issues/{step}"
    call = {"session_id": session, "tool_name": tool, "tool_use_id": f"call-{step}"}
    before = {**call, "tool_input": arguments, "hook_event_name": "PreToolUse"}
    response = {"stdout": output, "stderr": ""}
    after = {**before, "hook_event_name": "PostToolUse", "tool_response": response}
    return [json.dumps(before), json.dumps(after)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leeway", type=Path, default="target/release/leeway")
    hook = [str(parser.parse_args().leeway.resolve()), "--store", "sqlite:///leeway.db"]
    hook += ["hook", "claude-code"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CONFIG_HOME"] = folder
        Path("leeway.toml").write_text(SETTINGS)
        for place in PLACES:
            for step in range(place):
                kind = "keyed" if step % 10 == 5 else "once" if step % 1000 == 7 else "shell"
                for event in events(f"to-{place}", step, kind):
                    measure(hook, event)

        # Packages that are installed slow Python's start, and would flatter the hook.
        venv.create("empty", symlinks=True)
        samples: dict[str, list[tuple[float, float]]] = {}
        for sample in range(SAMPLES):
            samples.setdefault("python3 -c pass", []).append(
                measure(["empty/bin/python3", "-c", "pass"])
            )
            for place in PLACES:
                for step, kind in enumerate(KINDS, place + sample * len(KINDS)):
                    both = events(f"to-{place}", step, kind)
                    for when, event in zip(("before", "after"), both, strict=True):
                        name = f"{when} {kind}, step {place}"
                        samples.setdefault(name, []).append(measure(hook, event))

    medians = {
        name: [*map(statistics.median, zip(*it, strict=True))] for name, it in samples.items()
    }
    peer_wall, peer_cpu = medians["python3 -c pass"]
    for name, (wall, cpu) in medians.items():
        print(
            f"{name:26} {wall:5.1f} ms {wall / peer_wall:.2f}x, CPU {cpu:5.1f} ms {cpu / peer_cpu:.2f}x"
        )


if __name__ == "__main__":
    main()
