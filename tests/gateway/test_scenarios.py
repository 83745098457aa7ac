"""The scenarios that every way in plays, with OpenAI's SDK before a gateway that guards calls."""

import sys
from contextlib import contextmanager

import pytest
from rig.agents import Chat
from rig.gateway import LEEWAY, ROOT
from rig.models import NOTE, Turn

sys.path.append(str(ROOT / "tests/scenarios"))
from front_end import FrontEnd, code_of
from scenario import FILES, run_tool, steps_of

# No request says what the model takes its goal to be.
CANNOT_BE_PLAYED = {"drift": "check"}
# The place of the first step that ends otherwise here, and how. The scenarios' README says why.
DIFFERS = {
    "crash-in-an-idempotent-call": (2, "tool: receipt 3"),
    "one-identity": (2, "duplicate"),
    "insisting-on-a-duplicate": (4, "duplicate"),
    "insisting-on-a-replay": (3, "replayed: receipt 1"),
    "loop": (9, "loop_blocked"),
}
REPLAY = "Take this as its result:\n\n"


class Guarded(FrontEnd):
    def __init__(self, path, folder, provider, guard):
        super().__init__(path, folder, LEEWAY, "gateway/scenario")
        self.provider = provider
        self.gateway = guard((folder / "leeway.toml").read_text(), wait=0.01)
        if path.stem in DIFFERS:
            self.end_at(*DIFFERS[path.stem])

    def end_at(self, place, outcome):
        """Each of these places is in its story's last attempt."""
        steps, last = steps_of(self.scenario), self.scenario["attempts"][-1]
        assert steps[place]["expect"] != outcome
        steps[place]["expect"] = outcome
        del last[place + 1 - (len(steps) - len(last)) :]
        self.scenario["writes"] += outcome.startswith("tool:")

    @contextmanager
    def attempt(self, dies):
        self.agent = Chat(self.gateway.url, headers={"x-leeway-run": "scenario"})
        self.agent.add_task(self.scenario["goal"])
        yield
        if dies:
            self.gateway.restart()

    def ask(self, *calls):
        """The model makes `calls`, and answers in words if it is asked again."""
        turns = iter([Turn(calls=list(calls))] if calls else [])
        self.provider.model = lambda _: next(turns, Turn("I see."))
        return self.agent.ask()

    def call(self, step):
        said = self.ask((step["call"], step["arguments"]))
        if not said.calls:
            _, replay, rest = said.text.partition(REPLAY)
            return f"replayed: {rest.splitlines()[0]}" if replay else code_of(said.text)
        [(call, arguments)] = said.calls
        assert arguments == step["arguments"]
        result = run_tool(self.scenario["tools"][step["call"]], self.folder)
        if step.get("dies"):
            return None
        # The gateway hears of a result in the next request. Its reply is dropped, to go on from here.
        self.agent.add_results([(call, result)])
        self.ask()
        self.agent.history.pop()
        told = self.provider.prompts[-1].messages[-1]["content"].partition(NOTE)[2]
        level = "block" if "Do not repeat this" in told else "nudge"
        return self.with_alarm(f"tool: {result}", told, level if told else None)

    def check_alarms(self):
        """The gateway records off the path of requests, and has finished once it has shut down."""
        self.gateway.process.terminate()
        self.gateway.process.wait()
        if self.provider.requests:
            super().check_alarms()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_scenario(path, tmp_path, provider, guard):
    assert Guarded(path, tmp_path, provider, guard).play_all() == CANNOT_BE_PLAYED.get(path.stem)
