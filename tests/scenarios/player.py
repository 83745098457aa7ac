"""Plays one attempt of a scenario in the working folder: player.py SCENARIO ATTEMPT."""

import os
import signal
import sys
from pathlib import Path

import leeway
from scenario import play, read, run_tool, settings


class Player:
    def __init__(self, scenario):
        self.dies = False
        self.told = []
        self.run = None
        self.supervisor = leeway.Supervisor(
            interrupt_on=dict.fromkeys(scenario["gated"], True),
            on_alarm=lambda alarm, _: self.told.append(alarm),
        )
        for name, tool in scenario["tools"].items():
            self.add_tool(name, tool)

    def add_tool(self, name, tool):
        @self.supervisor.tool(name=name, **tool)
        def run(**_):
            result = run_tool(tool)
            if self.dies:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    def call(self, step):
        self.dies = step.get("dies")
        self.told.clear()
        try:
            ending = self.run.dispatch(leeway.Call(step["call"], step["arguments"]))
            outcome = f"{ending.source}: {ending.result}"
        except leeway.LeewayError as error:
            ending = error
            outcome = error.code
        alarm = getattr(ending, "alarm", None)
        assert self.told == ([alarm] if alarm and not alarm.ongoing else [])
        assert bool(self.run.stopped) == bool(alarm and alarm.level == "stop")
        return f"{outcome} ({alarm.level})" if self.told else outcome

    def decide(self, step):
        [review] = self.supervisor.reviews()
        if step["decide"] in ("approve", "reject"):
            self.supervisor.decide([review], [{"type": step["decide"]}])
        else:
            self.supervisor.resolve(review, step["decide"], result="confirmed")
        return review.kind

    def check(self, step):
        verdict = self.run.check(step["check"], step["progress"], step["distance"])
        return verdict.reason + (" (drifting)" if verdict.drifting else "")

    def person_spoke(self, _):
        state = "stopped" if self.run.stopped else "running"
        self.run.person_spoke()
        return state


scenario = read(sys.argv[1])
Path("leeway.toml").write_text("\n".join(settings(scenario)))
player = Player(scenario)
with player.supervisor.run("scenario", goal=scenario["goal"]) as player.run:
    assert play(scenario["attempts"][int(sys.argv[2])], player) is None
