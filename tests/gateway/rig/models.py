"""Scripted models, and the tools that they call."""

import hashlib
import json
from dataclasses import dataclass, field

NOTE = "[Leeway]"
FAILURE = "error: config.h: no such file or directory"
CHANT = "I need to think about this more carefully before I answer. "


@dataclass
class Turn:
    """One reply of a model. A call is a tool's name and its arguments."""

    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str = ""


@dataclass
class Prompt:
    """All that a model is shown, with any history that the provider holds put back in."""

    messages: list
    calls_made: int

    @property
    def notes(self):
        return json.dumps(self.messages).count(NOTE)


def shell(command):
    return "shell", {"command": command}


def greets(_prompt):
    return Turn("Hello there.")


def stubborn(_prompt):
    return Turn(calls=[shell("make build")])


def heedful(prompt):
    return Turn("I will ask for config.h instead.") if prompt.notes else stubborn(prompt)


def reads_files(count):
    """A healthy model, which reads `count` different files and then answers."""

    def model(prompt):
        if prompt.calls_made >= count:
            return Turn("All read.")
        return Turn(calls=[shell(f"cat {word(prompt.calls_made)}.txt")])

    return model


def thinking(model):
    """The same model, reasoning before each reply."""

    def thinker(prompt):
        turn = model(prompt)
        return Turn(turn.text, turn.calls, thinking=prose(prompt.calls_made, lines=1))

    return thinker


def fails(_arguments):
    return FAILURE


def cat(arguments):
    return prose(arguments["command"], lines=40)


def word(seed):
    return "".join(chr(97 + byte % 26) for byte in hashlib.sha256(str(seed).encode()).digest()[:7])


def prose(seed, lines):
    """Text that shares no line with that of another seed."""
    return "\n".join(" ".join(word((seed, row, n)) for n in range(7)) for row in range(lines))
