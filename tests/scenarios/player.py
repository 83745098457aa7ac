"""Plays one attempt of a scenario in the working folder: player.py SCENARIO ATTEMPT."""

import json
import os
import signal
import sys
from pathlib import Path

import leeway

WORLD = Path("world")


def write(**_):
    with WORLD.open("a") as world:
        world.write("written\n")
    if step.get("dies"):
        os.kill(os.getpid(), signal.SIGKILL)
    return f"receipt {len(WORLD.read_text().splitlines())}"


def call(run, step):
    try:
        reply = run.dispatch(leeway.Call(step["call"], step["arguments"]))
    except leeway.LeewayError as error:
        return error.code
    return f"{reply.source}: {reply.result}" + (f" ({reply.alarm.level})" if reply.alarm else "")


def decide(decision):
    [review] = supervisor.reviews()
    if decision in ("approve", "reject"):
        supervisor.decide([review], [{"type": decision}])
    else:
        supervisor.resolve(review, decision, result="confirmed")
    return review.kind


def play(run, step):
    if "call" in step:
        return call(run, step)
    if "decide" in step:
        return decide(step["decide"])
    if "check" in step:
        verdict = run.check(step["check"], step["progress"], step["distance"])
        return verdict.reason + (" (drifting)" if verdict.drifting else "")
    state = "stopped" if run.stopped else "running"
    run.person_spoke()
    return state


scenario = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
supervisor = leeway.Supervisor(
    "sqlite:///leeway.db", interrupt_on=dict.fromkeys(scenario["gated"], True)
)
for name, tool in scenario["tools"].items():
    reads = tool["effect"] == "read_only"
    supervisor.tool((lambda **_: "nothing found") if reads else write, name=name, **tool)
with supervisor.run("scenario", goal=scenario["goal"]) as run:
    for place, step in enumerate(scenario["attempts"][int(sys.argv[2])]):
        outcome = play(run, step)
        assert outcome == step.get("expect"), f"step {place}: {outcome}"
