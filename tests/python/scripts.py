"""Models that follow a script, and ways to read what they were shown."""

import json

from rig.models import Turn

PAY = ("pay", {"invoice": "inv-7", "amount": 120})
ADVICE = "You have made the same"


def follows(*turns):
    """Makes each turn's calls in order, and then answers. A turn is a call or a list of calls."""
    turns = [turn if isinstance(turn, list) else [turn] for turn in turns]

    def model(prompt):
        made = 0
        for turn in turns:
            if made == prompt.calls_made:
                return Turn(calls=turn)
            made += len(turn)
        return Turn("Done.")

    return model


def results(prompt):
    contents = [it["content"] for it in prompt.messages if it["role"] == "tool"]
    return [it if isinstance(it, str) else json.dumps(it) for it in contents]
