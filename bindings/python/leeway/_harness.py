"""Holding an agent to one goal."""

from __future__ import annotations

import copy
import os
import uuid
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from typing_extensions import Self

from leeway._audit import AuditHead
from leeway._base_run import BaseRun
from leeway._base_supervisor import BaseSupervisor
from leeway._errors import NeedsReview
from leeway._io import ASYNC, BLOCKING, Io, call_now, finish, poll
from leeway._records import Event, Review, review_of
from leeway._settings import Callables, wire_embedder
from leeway._verdict import UNSTATED, Calibration, Verdict, state_of, wire_calibration, wire_check
from leeway._wire import members, root

Context = dict[str, Any]
Listener = Callable[[Verdict, Context], Any]
Similarity = Callable[[str, str], Any]


class Harness:
    """Checks an agent against a ground that it cannot move. `Run.harness` gives that of a run.

    Args:
        goal: The ground. With none, the first check sets it.
        calibration: In place of the `[drift]` table of `leeway.toml`.
        similarity: How alike a goal is to the ground, from 0 to 1. If it raises or gives anything
            else, word overlap is used and the verdict says so.
        embedder: Compares goals by meaning, as for `Supervisor`.
        embedding_model: The model that an embedder's client is asked for.
        store: Where its history is retained, and its reviews are answered. With none, it is in memory.
        run_id: The run that it opens or resumes there. With none, it is a new one.
        wait: Seconds for which `run` waits for a person, before it raises `NeedsReview`.
    """

    calibration: Calibration

    def __init__(
        self,
        goal: str | None = None,
        *,
        calibration: Calibration | None = None,
        similarity: Similarity | None = None,
        embedder: Any = None,
        embedding_model: str | None = None,
        store: str | None = None,
        run_id: str | None = None,
        wait: float = 0,
    ) -> None:
        callables: Callables = {}
        embeddings = wire_embedder(embedder, embedding_model, callables)
        handle = root.make(
            "supervisor",
            callables,
            store=store or "memory:",
            embeddings=embeddings,
            advice={},
            interrupt_on={},
            has_emulator=False,
            has_embedder=bool(callables),
        )
        run_id = str(uuid.uuid4()) if run_id is None else run_id
        run = BaseRun(BaseSupervisor(handle), run_id, goal=goal, wait=wait).open()
        weakref.finalize(run, run._open_handle().ask, "close")
        self._attach(run, calibration, similarity, has_inbox=store is not None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its run, so that another process can resume it."""
        self._run.close()

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def goal(self) -> str | None:
        """The ground, if there is one yet."""
        goal: str | None = self._handle.ask("ground")
        return goal

    def check(
        self,
        goal: str,
        progress: str = "advancing",
        distance: float | None = UNSTATED,
        tokens: int | None = None,
        *,
        inferred: bool = False,
    ) -> Verdict:
        """Judge what the agent is working on, how it is getting on, and its distance from done.

        `progress` is `advancing`, `stuck` or `circling`. `distance` is from 0 to 10, or None.
        """
        check = wire_check(goal, progress, distance, tokens, inferred)
        return Verdict(**self._handle.send("check", check)[0])

    async def acheck(self, *args: Any, **kwargs: Any) -> Verdict:
        return await ASYNC.store(partial(self.check, *args, **kwargs))

    def set_goal(self, goal: str) -> None:
        """Move the ground, on a person's word. Never let the agent call this."""
        self._handle.ask("set_goal", goal=goal or "")

    def reset(self) -> None:
        """Start a new task, whose ground the next check sets. The history is kept."""
        self.set_goal("")

    def sub(self, goal: str, distance: float | None = UNSTATED) -> Harness:
        """Open a subgoal with a ground of its own, and this calibration and similarity."""
        child = copy.copy(self)
        made = self._handle.send("sub", wire_check(goal, "advancing", distance, None))[1]
        assert made is not None
        child._handle = made
        return child

    def run(
        self,
        step: Callable[[Context], Any],
        max_steps: int = 30,
        on_return: Listener | None = None,
        escalate_after: int | None = None,
        on_escalate: Listener | None = None,
    ) -> Context:
        """Run `step(ctx)` until it is done or at distance 0, and return the last `ctx`.

        A step returns `goal`, `progress`, `distance` and perhaps `done`. After drift,
        `ctx["return"]` is what to tell the model, and `on_return(verdict, ctx)` is called.

        After `escalate_after` drifting steps in a row, `on_escalate(verdict, ctx)` may return text
        to tell the model instead, `{"decision": "allow"}` or `{"decision": "stop"}`. With no such
        callback, a harness that has a store opens a review.
        """
        return finish(self._act(BLOCKING, step, max_steps, on_return, escalate_after, on_escalate))

    async def arun(
        self,
        step: Callable[[Context], Any],
        max_steps: int = 30,
        on_return: Listener | None = None,
        escalate_after: int | None = None,
        on_escalate: Listener | None = None,
    ) -> Context:
        return await self._act(ASYNC, step, max_steps, on_return, escalate_after, on_escalate)

    def escalate(self) -> Review | None:
        """Ask a person about the agent's drift. None if the latest check was not drifting."""
        review = self._handle.ask("escalate")
        return review_of(review) if review else None

    def resolution(self) -> dict[str, Any] | None:
        """The `decision` (`return`, `allow` or `stop`) and its `note`, once. Else None."""
        try:
            resolution: dict[str, Any] | None = self._handle.ask("resolution")
        except NeedsReview:
            return None
        return resolution

    def report(self) -> str:
        """Its checks: how many drifted and why, and Φ as a sparkline."""
        return str(self._handle.ask("report"))

    def tree_report(self) -> str:
        """Every goal of the run, indented, and whether the tree has stalled."""
        return str(self._handle.ask("tree_report"))

    def tree_status(self) -> dict[str, Any]:
        """The tree at a glance: `stalled`, `depth`, `nodes`, `steps`, `since_progress` and more."""
        return dict(self._handle.ask("tree_status"))

    def history(self) -> list[Event]:
        """Every event of its run, oldest first. A check is a `goal_checked`."""
        return self._run.history()

    def export_audit(
        self, path: str | os.PathLike[str], *, key_file: str | os.PathLike[str] | None = None
    ) -> AuditHead:
        """Write its run's chain under a signed head, for `verify_audit`."""
        self._run.history()  # That stores the latest checks.
        return self._run.supervisor.export_audit(self._run.id, path, key_file=key_file)

    def _attach(
        self,
        run: BaseRun,
        calibration: Calibration | None,
        similarity: Similarity | None,
        *,
        has_inbox: bool,
    ) -> None:
        callables: Callables = {}
        if similarity is not None:
            callables["similarity"] = lambda goals: float(call_now(partial(similarity, *goals)))
        options = members(calibration=wire_calibration(calibration), has_similarity=bool(callables))
        settings, made = run._open_handle().send("harness", options, callables=callables)
        assert made is not None
        self._run, self._handle, self._has_inbox = run, made, has_inbox
        self.calibration = Calibration(**settings)

    async def _act(
        self,
        io: Io,
        step: Callable[[Context], Any],
        max_steps: int,
        on_return: Listener | None,
        escalate_after: int | None,
        on_escalate: Listener | None,
    ) -> Context:
        act: Context = {"max_steps": max_steps, "escalate_after": escalate_after or 0}
        context: Context = {}

        async def ask(operation: str, **parameters: object) -> list[Any]:
            request = partial(self._handle.ask, operation, act=act, **parameters)
            state, *rest = await io.store(request)
            act.update(state)
            context.update(state)
            for unset in [name for name, value in state.items() if value is None]:
                del context[unset]
            return list(rest)

        async def goes_on() -> bool:
            try:
                return bool((await ask("goes_on"))[0])
            except NeedsReview:
                await poll(io, partial(self._handle.ask, "is_answered"), self._run._wait)
            return bool((await ask("goes_on"))[0])

        while await goes_on():
            said = await io.invoke(partial(step, context))
            more = said if isinstance(said, Mapping) else getattr(said, "__dict__", {})
            check = wire_check(*state_of(said), more.get("tokens"))
            wire, then = await ask("step", check=check, done=bool(more.get("done")))
            context["verdict"] = verdict = Verdict(**wire)
            if then != "continue" and on_return:
                await io.invoke(partial(on_return, verdict, context))
            if then == "escalate" and on_escalate:
                if answer := await io.invoke(partial(on_escalate, verdict, context)):
                    await ask("resolve", resolution=_resolution(answer))
            elif then == "escalate" and self._has_inbox:
                await io.store(self.escalate)
        return context


def _resolution(answer: object) -> dict[str, Any]:
    if isinstance(answer, Mapping):
        return {"note": None, **answer}
    return {"decision": "return", "note": str(answer)}
