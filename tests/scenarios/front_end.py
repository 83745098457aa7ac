"""What the players of the hooks, the MCP proxy and the gateway share: a verdict is words for a model."""

import json
import subprocess

from scenario import play, read, settings, writes

CODES = {
    "Leeway's review": "needs_review",
    "` denies it": "denied",
    "a person rejected the call": "rejected",
    "for the same operation with other arguments": "conflict",
    "already ran with these arguments": "duplicate",
    "Leeway did not run this call.\n": "loop_blocked",
    "It was not made, since it would only go on with a loop": "loop_blocked",
}
DECISIONS = {
    "approve": ["approve"],
    "reject": ["reject"],
    "happened": ["resolve", "--happened", '"confirmed"'],
    "same": ["resolve", "--same", "1"],
}


def code_of(refusal):
    [code] = (code for words, code in CODES.items() if words in refusal)
    return code


class FrontEnd:
    """A subclass adds `attempt`, a context for each one, and a method for each kind of step."""

    def __init__(self, path, folder, command, run):
        self.scenario = read(path)
        self.folder = folder
        self.command = command
        self.run = run
        self.alarms = []
        lines = [*settings(self.scenario), "[interrupt_on]"]
        lines += (f"{name} = true" for name in self.scenario["gated"])
        for name, tool in self.scenario["tools"].items():
            lines += [f"[tools.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in tool.items())]
        (folder / "leeway.toml").write_text("\n".join(lines))
        (folder / "world").touch()

    def play_all(self):
        """Returns the kind of step at which it had to stop, if there is one."""
        lacking = None
        for steps in self.scenario["attempts"]:
            with self.attempt(dies=steps[-1].get("dies")):
                lacking = play(steps, self)
            if lacking:
                break
        assert writes(self.folder) == self.scenario["writes"]
        self.check_alarms()
        return lacking

    def leeway(self, *words):
        return subprocess.check_output([self.command, *words], cwd=self.folder, timeout=60)

    def listing(self, *words):
        return [json.loads(line) for line in self.leeway(*words, "--json").splitlines()]

    def decide(self, step):
        [review] = self.listing("review", "list")
        self.leeway("review", *DECISIONS[step["decide"]], review["id"], "--by", "the scenario")
        [kind] = review["question"]
        return kind

    def with_alarm(self, outcome, told, level):
        """Adds `level`, which the way in has acted on, if it is new. `told` is for the model."""
        if level is None or (self.alarms and self.alarms[-1][0] == level):
            return outcome
        self.alarms.append((level, told))
        return f"{outcome} ({level})"

    def check_alarms(self):
        """The caller has had just those in the ledger, and the model has read their advice."""
        events = [entry["event"] for entry in self.listing("show", self.run)]
        recorded = [event["alarm_raised"] for event in events if "alarm_raised" in event]
        for alarm, (level, told) in zip(recorded, self.alarms, strict=True):
            assert alarm["level"] == level and alarm["advice"] in told
