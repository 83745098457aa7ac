"""The scenarios that every way in plays. Each event is a `leeway hook` process of its own."""

from contextlib import contextmanager

import pytest
from front_end import FrontEnd, code_of
from scenario import FILES, run_tool
from session import LEEWAY, denial, note

# No event of any agent carries a drift check.
CANNOT_BE_PLAYED = {"drift": "check"}
REPLAY = "This call has already run. Take this as its result:\n\n"


class Hooks(FrontEnd):
    def __init__(self, path, session):
        super().__init__(path, session.folder, LEEWAY, session.run)
        self.session = session
        self.level = None

    @contextmanager
    def attempt(self, dies):
        assert self.session.send("SessionStart", source="startup") == {}
        assert self.session.send("UserPromptSubmit", prompt=self.scenario["goal"]) == {}
        yield
        if not dies:
            assert self.session.send("SessionEnd") == {}

    def call(self, step):
        call = self.session.call(tool=step["call"], **step["arguments"])
        said = self.session.before(call)
        if told := denial(said):
            result, *notes = told.removeprefix(REPLAY).split("\n\n")
            has_advice = any(not it.startswith("[This call had already run") for it in notes)
            outcome = f"replayed: {result}" if told.startswith(REPLAY) else code_of(told)
        else:
            assert said == {}
            result = run_tool(self.scenario["tools"][step["call"]], self.folder)
            if step.get("dies"):
                return None
            said = self.session.send("PostToolUse", **call, tool_response=result)
            told = note(said)
            has_advice = told is not None
            outcome = f"tool: {result}"
        self.level = self.level_in(said) if has_advice else None
        return self.with_alarm(outcome, told, self.level)

    def level_in(self, said):
        """The user is shown nothing of a nudge."""
        warning = said.get("systemMessage", "")
        # Codex lets no hook end its turn.
        is_codex = self.session.agent == "codex"
        stops = "stopped a loop" in warning if is_codex else said.get("continue") is False
        return "stop" if stops else "block" if "blocking a loop" in warning else "nudge"

    def person_spoke(self, _):
        self.session.send("UserPromptSubmit", prompt="Try it once more.")
        return "stopped" if self.level == "stop" else "running"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_scenario(path, session):
    assert Hooks(path, session).play_all() == CANNOT_BE_PLAYED.get(path.stem)
