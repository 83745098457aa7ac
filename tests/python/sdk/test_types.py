"""mypy refuses a wrong setting, and a request or an answer that differs from Rust's."""

import os
import re
import subprocess
import sys
from pathlib import Path

PROGRAM = """
from decimal import Decimal
from typing import Any

import leeway
from leeway._wire import root

leeway.Supervisor(loops={"laps": 3, "signs": {"cycle": False}, "tools": {"*": {"exempt": True}}})
leeway.Supervisor(loops={"lap": 3})  # refused
leeway.Supervisor(loops={"laps": "3"})  # refused
leeway.Supervisor(loops={"signs": {"cycles": False}})  # refused
leeway.Supervisor(drift={"goal_min": 0.6}, embedder={"url": "http://127.0.0.1", "model": "m"})
leeway.Supervisor(drift={"goal_minimum": 0.6})  # refused
leeway.Supervisor(embedder={"uri": "http://127.0.0.1"})  # refused
leeway.Supervisor(rules=[{"name": "r", "tool": "pay", "then": "ask", "people": 2}])
leeway.Supervisor(rules=[{"name": "r", "tool": "pay", "then": "allow"}])  # refused
leeway.Supervisor(limits=[{"name": "l", "tool": "pay", "max": Decimal("0.3")}])
leeway.Supervisor(limits=[{"name": "l", "tool": "pay"}])  # refused
leeway.Supervisor(privacy={"goals": "hidden"})  # refused
leeway.Supervisor().declare("pay", scope="store", normalize=["case"])
leeway.Supervisor().declare("pay", normalize=["cases"])  # refused
leeway.Emulation(model={"api": "openai", "name": "m"})
leeway.Emulation(model={"api": "opena", "name": "m"})  # refused
leeway.Detector(first_level="block")
leeway.Detector(first_level="halt")  # refused
leeway.Detector(patience_seconds=600)  # refused
leeway.Calibration(goal_min=0.6).replace(rules="published").stall_window + 1
leeway.Calibration(goal_min="high")  # refused
leeway.PUBLISHED.goal_minimum  # refused


async def judge(run: leeway.Run, alarm: leeway.Alarm, text: Any) -> bool:
    (await run.acheck("pay", "stuck", distance=3)).drifting
    await run.acheck("pay", distanse=3)  # refused
    run.check("pay", text)
    run.check("pay", "stuk")  # refused
    leeway.current_call().run.supervisor.run().nothing  # refused
    return alarm.kind == "identical_calls"  # refused


root.ground_score(phi=0.5) + 1
root.ground_scores(phi=0.5)  # refused
root.ground_score(psi=0.5)  # refused
root.ground_score(phi=0.5).upper()  # refused
root.verify(path="audit.jsonl")["signature"]  # refused
"""


def test_mypy_refuses_just_the_wrong_lines():
    Path("program.py").write_text(PROGRAM)
    # The stub of the wire is generated there, and is no part of the wheel.
    source = Path(__file__).parents[3] / "bindings/python"
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "program.py"],
        env=os.environ | {"MYPYPATH": str(source)},
        capture_output=True,
        text=True,
        check=False,
    )
    refused = set(map(int, re.findall(r"^program.py:(\d+): error", checked.stdout, re.MULTILINE)))
    marked = {at for at, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# refused")}
    assert refused == marked, checked.stdout + checked.stderr
