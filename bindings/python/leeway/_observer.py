"""Watching an agent that does not spell its state."""

from collections.abc import Mapping
from typing import Any

from typing_extensions import Self

from leeway._supervisor import Supervisor
from leeway._values import as_text, encode_or_describe
from leeway._verdict import UNSTATED, Progress, Verdict, drift_function, spelled, wire_check
from leeway._wire import Handle, members


class Observer:
    """Infers progress from tool calls, by the loop detector. It never guesses a distance."""

    def __init__(self, goal: str, distance: float | None = None) -> None:
        self._hold(*drift_function("observer", spelled(goal=goal or "")), distance)

    @property
    def goal(self) -> str:
        """The task, as it was first stated."""
        return self._goal

    def record(self, tool: str, arguments: Any = None, ok: bool = True, result: Any = "") -> Self:
        """Take a finished call. Give its `result` if you have it: that shows what is progress."""
        step = spelled(tool=tool, arguments=arguments or {}, result=result, failed=not ok)
        self._handle.send("record", step)
        return self

    def progress(self) -> Progress:
        progress: Progress = self._handle.ask("progress")
        return progress

    def why(self) -> str:
        """The evidence for `progress`, in words."""
        return str(self._handle.ask("why"))

    def state(self) -> dict[str, Any]:
        """The arguments for `Harness.check`, tagged as inferred."""
        progress = self.progress()
        return {
            "goal": self.goal,
            "progress": progress,
            "distance": self.distance,
            "inferred": True,
        }

    def _hold(self, goal: str, handle: Handle | None, distance: float | None) -> None:
        assert handle is not None
        self._goal, self._handle, self.distance = goal, handle, distance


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
        self._handle = supervisor._handle.make("session", id=id, nudge_after=nudge_after)
        if goal:
            self._handle.send("start", spelled(goal=goal))

    def prompt(self, text: str) -> None:
        """Take a person's words. The first are the goal, and later ones leave it be."""
        self._handle.send("prompt", spelled(text=text))

    def set_goal(self, goal: str) -> None:
        """Move the ground, on a person's word."""
        self._handle.send("set_goal", spelled(goal=goal or ""))

    def tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        ok: bool = True,
        result: Any = "",
    ) -> str | None:
        """Take a finished call, and return any `nudge`."""
        outcome = spelled(done=result) if ok else spelled(failed=as_text(result) or "failed")
        call = spelled(tool=name, arguments=arguments or {})
        return self._note("tool", call=call, outcome=outcome)

    def check(
        self, goal: str, progress: str = "advancing", distance: float | None = UNSTATED
    ) -> Verdict:
        """Judge what the agent says of itself."""
        return Verdict(**self._handle.send("check", wire_check(goal, progress, distance, None))[0])

    def feed(self, event: object) -> str | None:
        """Take a runtime's own event, such as a hook's payload, and return any note for the agent."""
        return self._note("feed", event=encode_or_describe(event))

    def nudge(self) -> str | None:
        """What to tell the agent after its latest call: that it loops, or to spell its state."""
        return self._note("nudge")

    def observer(self) -> Observer | None:
        """An observer that has seen the latest calls. There is none until there is a goal."""
        goal, handle = self._handle.send("observer", members())
        if handle is None:
            return None
        observer = Observer.__new__(Observer)
        observer._hold(goal, handle, None)
        return observer

    @property
    def steps(self) -> int:
        """Its tool calls and spelled checks."""
        return int(self._handle.ask("coverage")["steps"])

    @property
    def coverage(self) -> float:
        """The share of its steps that were spelled checks."""
        return float(self._handle.ask("coverage")["share"])

    def _note(self, operation: str, **parameters: object) -> str | None:
        note: str | None = self._handle.ask(operation, **parameters)
        return note
