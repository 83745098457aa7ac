"""Reads the scenarios, and holds a player to what they expect."""

import json
from pathlib import Path

FILES = sorted(Path(__file__).parent.rglob("*.json"))
STEP_KINDS = ("call", "decide", "check", "person_spoke")


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def steps_of(scenario):
    return [step for steps in scenario["attempts"] for step in steps]


def kind_of(step):
    [kind] = (kind for kind in STEP_KINDS if kind in step)
    return kind


def settings(scenario):
    """The first lines of its leeway.toml."""
    return ['store = "sqlite:///leeway.db"', *scenario.get("settings", [])]


def run_tool(tool, folder=Path()):
    """What a tool does and returns. It is for the caller to die, if the step says so."""
    if tool["effect"] == "read_only":
        return "nothing found"
    with (folder / "world").open("a") as world:
        world.write("written\n")
    return f"receipt {writes(folder)}"


def writes(folder):
    return len((folder / "world").read_text().splitlines())


def play(steps, player):
    """Plays each step with the method of its kind. Returns the first kind that `player` lacks."""
    for place, step in enumerate(steps):
        kind = kind_of(step)
        if not hasattr(player, kind):
            return kind
        outcome = getattr(player, kind)(step)
        assert outcome == step.get("expect"), f"step {place}: {outcome}"
    return None
