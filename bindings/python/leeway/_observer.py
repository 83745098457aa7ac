"""Watching an agent that does not report its own progress."""

from collections.abc import Mapping
from typing import Any

from typing_extensions import Self

from leeway import _generated as wire
from leeway._records import Progress, Verdict
from leeway._supervisor import Supervisor
from leeway._values import as_text, described, encode_or_describe
from leeway._verdict import UNSTATED, wire_check
from leeway._wire import root


class Observer:
    """Infers progress from tool calls, by the loop detector. It never guesses a distance."""

    def __init__(self, goal: str, distance: float | None = None) -> None:
        self._handle = root.observer(goal=encode_or_describe(goal or ""))
        self.distance = distance

    @property
    def goal(self) -> str:
        """The task, as it was first stated."""
        return self._handle.goal()

    def record(self, tool: str, arguments: Any = None, ok: bool = True, result: Any = "") -> Self:
        """Take a finished call. Give its `result` if you have it: that shows what is progress."""
        self._handle.record(
            tool=encode_or_describe(tool),
            arguments=encode_or_describe(arguments or {}),
            result=encode_or_describe(result),
            failed=not ok,
        )
        return self

    def progress(self) -> Progress:
        return self._handle.progress()

    def why(self) -> str:
        """The evidence for `progress`, in words."""
        return self._handle.why()

    def state(self) -> dict[str, Any]:
        """The arguments for `Harness.check`, tagged as inferred."""
        progress = self.progress()
        return {
            "goal": self.goal,
            "progress": progress,
            "distance": self.distance,
            "inferred": True,
        }


class Session:
    """A runtime's session, kept in the store, so that each event may come from a new process.

    Args:
        id: The run that keeps it.
        goal: Its goal, unless it has one. With none, the first prompt is.
        store: A store's URL, or a supervisor. With none, it is the usual store.
        nudge_after: After how many unchecked calls the agent is asked for its state. 0 is never.
    """

    def __init__(
        self,
        id: str,
        goal: str | None = None,
        *,
        store: str | Supervisor | None = None,
        nudge_after: int = 8,
    ) -> None:
        supervisor = store if isinstance(store, Supervisor) else Supervisor(store)
        self.id = id
        self._handle = supervisor._handle.session(id=id, nudge_after=nudge_after)
        if goal:
            self._handle.start(goal=encode_or_describe(goal))

    def prompt(self, text: str) -> None:
        """Take a person's words. The first are the goal, and later ones leave it be."""
        self._handle.prompt(text=encode_or_describe(text))

    def set_goal(self, goal: str) -> None:
        """Change the original goal, at a person's request."""
        self._handle.set_goal(goal=encode_or_describe(goal or ""))

    def tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        ok: bool = True,
        result: Any = "",
    ) -> str | None:
        """Take a finished call, and return any `nudge`."""
        content = encode_or_describe(result if ok else as_text(result) or "failed")
        call: wire.GivenCall = {"tool": name, "arguments": arguments or {}}
        ending: wire.GivenEnding = {"outcome": "done" if ok else "failed", "content": content}
        return self._handle.tool(call=described(call), ending=ending)

    def check(
        self, goal: str, progress: Progress = "advancing", distance: float | None = UNSTATED
    ) -> Verdict:
        """Judge what the agent says of itself."""
        return Verdict(**self._handle.check(check=wire_check(goal, progress, distance, None)))

    def feed(self, event: object) -> str | None:
        """Take a runtime's own event, such as a hook's payload, and return any note for the agent."""
        return self._handle.feed(event=encode_or_describe(event))

    def nudge(self) -> str | None:
        """What to tell the agent after its latest call: that it loops, or to report progress."""
        return self._handle.nudge()

    def observer(self) -> Observer | None:
        """An observer that has seen the latest calls. There is none until there is a goal."""
        handle = self._handle.observer()
        if handle is None:
            return None
        observer = Observer.__new__(Observer)
        observer._handle = handle
        observer.distance = None
        return observer

    @property
    def steps(self) -> int:
        """Its tool calls and self-reported checks."""
        return self._handle.steps()

    @property
    def coverage(self) -> float:
        """The share of its steps that were self-reported checks."""
        return self._handle.coverage()
