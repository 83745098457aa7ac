"""Holding an agent to one goal."""

from __future__ import annotations

import copy
import logging
import os
import uuid
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, cast

from typing_extensions import Self

from leeway import _generated as wire
from leeway._answers import dated
from leeway._base_run import BaseRun
from leeway._base_supervisor import BaseSupervisor
from leeway._errors import NeedsReview, expect
from leeway._io import ASYNC, BLOCKING, Io, call_now, finish, poll
from leeway._records import AuditHead, Event, Review, Verdict
from leeway._settings import Embedder, embedder_settings
from leeway._tables import DriftSettings
from leeway._verdict import UNSTATED, Calibration, Checker, state_of, table_of, wire_check
from leeway._wire import root

Context = dict[str, Any]
Listener = Callable[[Verdict, Context], Any]
Similarity = Callable[[str, str], Any]

_log = logging.getLogger("leeway")


class Harness(Checker):
    """Checks an agent against its original goal, which it cannot change. See also `Run.harness`.

    Args:
        goal: The original goal. With none, the first check sets it.
        calibration: In place of the `[drift]` table of `leeway.toml`.
        similarity: How alike a goal is to the original one, from 0 to 1. If it raises or gives
            anything else, word overlap is used and the verdict says so.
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
        embedder: Embedder | None = None,
        embedding_model: str | None = None,
        store: str | None = None,
        run_id: str | None = None,
        wait: float = 0,
    ) -> None:
        expect(str, store=store, run_id=run_id)
        handle = root.supervisor(
            settings={"store": store or "memory:", **embedder_settings(embedder, embedding_model)}
        )
        run_id = str(uuid.uuid4()) if run_id is None else run_id
        run = BaseRun(BaseSupervisor(handle), run_id, goal=goal, wait=wait).open()
        weakref.finalize(run, run._open_handle().close)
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
        """The original goal, if there is one yet."""
        return self._handle.ground()

    def set_goal(self, goal: str) -> None:
        """Change the original goal, at a person's request. Never let the agent call this."""
        self._handle.set_goal(goal=goal or "")

    def reset(self) -> None:
        """Start a new task, whose original goal the next check sets. The history is kept."""
        self.set_goal("")

    def sub(self, goal: str, distance: float | None = UNSTATED) -> Harness:
        """Open a subgoal with an original goal of its own, and this calibration and similarity."""
        child = copy.copy(self)
        child._handle = self._handle.sub(check=wire_check(goal, "advancing", distance, None))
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
        callback, a harness that has a store opens a review. With neither, nobody can be asked, and
        a warning is logged before the first step.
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
        review = self._handle.escalate()
        return dated(Review, review) if review else None

    def resolution(self) -> dict[str, Any] | None:
        """The `decision` (`return`, `allow` or `stop`) and its `note`, once. Else None."""
        try:
            resolution = self._handle.resolution()
        except NeedsReview:
            return None
        return dict(resolution) if resolution else None

    def report(self) -> str:
        """Its checks: how many drifted and why, and Φ as a sparkline."""
        return self._handle.report()

    def tree_report(self) -> str:
        """Every goal of the run, indented, and whether the tree has stalled."""
        return self._handle.tree_report()

    def tree_status(self) -> dict[str, Any]:
        """The tree at a glance: `stalled`, `depth`, `nodes`, `steps`, `since_progress` and more."""
        return dict(self._handle.tree_status())

    def history(self) -> list[Event]:
        """Every event of its run, oldest first. A check is a `goal_checked`."""
        return self._run.history()

    def export_audit(
        self, path: str | os.PathLike[str], *, key_file: str | os.PathLike[str] | None = None
    ) -> AuditHead:
        """Write its run's chain under a signed head, for `verify_audit`."""
        self._run.history()  # That stores the latest checks.
        return self._run.supervisor.export_audit(self._run.id, path, key_file=key_file)

    def _open_handle(self) -> wire.HarnessHandle:
        return self._handle

    def _attach(
        self,
        run: BaseRun,
        calibration: Calibration | None,
        similarity: Similarity | None,
        *,
        has_inbox: bool,
    ) -> None:
        expect(Callable, similarity=similarity)
        self._run = run
        self._has_inbox = has_inbox
        self._handle = run._open_handle().harness(
            calibration=None if calibration is None else table_of(calibration),
            similarity=partial(_compare, similarity) if similarity else None,
        )
        self.calibration = Calibration(**cast(DriftSettings, self._handle.calibration()))

    async def _act(
        self,
        io: Io,
        step: Callable[[Context], Any],
        max_steps: int,
        on_return: Listener | None,
        escalate_after: int | None,
        on_escalate: Listener | None,
    ) -> Context:
        expect(Callable, step=step, on_return=on_return, on_escalate=on_escalate)
        expect(Integral, max_steps=max_steps, escalate_after=escalate_after)
        if escalate_after and not on_escalate and not self._has_inbox:
            _log.warning(
                "`escalate_after` is set, but nobody will be asked about drift;"
                " give the `Harness` a `store`, or pass `on_escalate`"
            )
        act: Context = {"max_steps": max_steps, "escalate_after": escalate_after or 0}
        context: Context = {}

        def keep(state: Context) -> None:
            act.update(state)
            context.update(state)
            for unset in [name for name, value in state.items() if value is None]:
                del context[unset]

        async def goes_on() -> bool:
            ask = partial(self._handle.goes_on, act=act)
            try:
                answer = await io.store(ask)
            except NeedsReview:
                await poll(io, self._handle.is_answered, self._run._wait)
                answer = await io.store(ask)
            keep(answer["act"])
            return answer["goes_on"]

        while await goes_on():
            said = await io.invoke(partial(step, context))
            more = said if isinstance(said, Mapping) else getattr(said, "__dict__", {})
            check = wire_check(*state_of(said), more.get("tokens"))
            done = bool(more.get("done"))
            stepped = await io.store(partial(self._handle.step, act=act, check=check, done=done))
            keep(stepped["act"])
            context["verdict"] = verdict = Verdict(**stepped["verdict"])
            if stepped["next"] != "continue" and on_return:
                await io.invoke(partial(on_return, verdict, context))
            if stepped["next"] == "escalate" and on_escalate:
                if answer := await io.invoke(partial(on_escalate, verdict, context)):
                    resolve = partial(self._handle.resolve, act=act, resolution=_resolution(answer))
                    keep(await io.store(resolve))
            elif stepped["next"] == "escalate" and self._has_inbox:
                await io.store(self.escalate)
        return context


def _compare(similarity: Similarity, goals: wire.Goals) -> float:
    return float(call_now(partial(similarity, goals["goal"], goals["ground"])))


def _resolution(answer: object) -> wire.GivenResolution:
    if isinstance(answer, Mapping):
        return cast(wire.GivenResolution, {"note": None, **answer})
    return {"decision": "return", "note": str(answer)}
