"""The scenarios that every way in plays, with the official SDK on both sides of `leeway mcp`."""

import re
import sys
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from front_end import FrontEnd, code_of
from mcp import MCPError
from scenario import FILES
from world import LEEWAY, text

# The protocol tells a server neither what a person says nor what the model takes its goal to be.
CANNOT_BE_PLAYED = {"drift": "check", "loop": "person_spoke"}


class Proxy(FrontEnd):
    def __init__(self, path, world, era):
        super().__init__(path, world.folder, LEEWAY, "scenario")
        world.server = ["--", sys.executable, str(path.with_name("mcp_server.py")), str(path)]
        self.world = world
        self.era = era
        self.log = self.folder / "log"

    @contextmanager
    def attempt(self, dies):
        with self.log.open("w") as log, start_blocking_portal() as self.portal:
            client = self.world.client("--run", self.run, era=self.era, log=log)
            with self.portal.wrap_async_context_manager(client) as self.client:
                yield
        if dies:
            (self.folder / "dies").unlink()

    def call(self, step):
        called = self.folder / "called"
        called.unlink(missing_ok=True)
        request = (self.client.call_tool, step["call"], step["arguments"])
        if step.get("dies"):
            (self.folder / "dies").touch()
            with pytest.raises(MCPError, match="Connection closed"):
                self.portal.call(*request)
            return None
        result = self.portal.call(*request)
        told = text(result)
        source = "tool" if called.exists() else "replayed"
        outcome = code_of(told) if result.is_error else f"{source}: {result.content[0].text}"
        levels = re.findall(r" (nudge|block|stop): ", self.log.read_text())
        level = levels[-1] if levels else None
        assert ("End your turn" in told) == (level == "stop")
        return self.with_alarm(outcome, told, level)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_scenario(path, world, era):
    assert Proxy(path, world, era).play_all() == CANNOT_BE_PLAYED.get(path.stem)
