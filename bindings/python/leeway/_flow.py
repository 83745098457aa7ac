"""One call from `begin` to `finish`: Rust judges, and this runs what it permits."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from typing import Any, Protocol

from leeway import _generated as wire
from leeway._answers import alarm_of
from leeway._base_supervisor import BaseSupervisor
from leeway._call import Call, Reply, RunningCall, running_call
from leeway._errors import LeewayError, NeedsReview, Refused, ToolTimeout, error_of
from leeway._io import Io, Overran, poll
from leeway._job import Job, Judge, Outcome
from leeway._records import Alarm, Review
from leeway._scope import Scope, within

Runner = Callable[[RunningCall], Job]


class CallingRun(Protocol):
    """What a call needs of its run."""

    id: str
    _wait: float
    _messages: deque[str]
    _context_class: type[RunningCall]

    @property
    def supervisor(self) -> BaseSupervisor: ...
    def _open_handle(self) -> wire.RunHandle: ...
    def _scope(self) -> Scope: ...
    def _parent(self) -> wire.PermitHandle | None: ...
    def _visiting(self, id: str, permit: wire.PermitHandle) -> CallingRun: ...
    def _raised(self, alarm: Alarm | None) -> Alarm | None: ...


@dataclass(frozen=True)
class Failure:
    """What is known of a call that raised. It rides on the tool's own exception."""

    reply: Reply
    kind: wire.FailureKind


def failure_of(error: BaseException) -> Failure | None:
    failure: Failure | None = vars(error).get("__leeway__")
    return failure


def wait_left(run: CallingRun, review: Review) -> float:
    """A framework makes a call again when it resumes, and that must not wait all over again."""
    return run._wait - (datetime.now(timezone.utc) - review.opened_at).total_seconds()


class Flow:
    """Carries out what Rust says to do about one call."""

    def __init__(self, io: Io, run: CallingRun) -> None:
        self._io = io
        self._run = run
        self._tools = run.supervisor._tools
        self._started = time.monotonic()

    async def execute(
        self, call: Call, runner: Runner, ticket: wire.TicketHandle, tries: wire.TriesHandle | None
    ) -> Reply:
        given = self._tools.for_rust(call)
        begin = partial(
            self._run._open_handle().begin,
            call=given,
            parent=self._run._parent(),
            ticket=ticket,
            tries=tries,
        )
        while True:
            try:
                step = await self._io.store(begin, _withdraw)
            except Refused as refused:
                self._run._raised(refused.alarm)
                raise
            if step["next"] == "reply":
                return self._reply(step["result"], step["source"], step["notes"])
            if step["next"] == "perform" and step["work"] == "run":
                return await self._perform(step, runner)
            await self._prepare(step)

    async def drain(self, begin: Callable[[], wire.Step | None]) -> None:
        """Runs the hooks that `begin` asks for, until it asks for no more."""
        while step := await self._io.store(begin, _withdraw):
            await self._prepare(step)

    async def _prepare(self, step: wire.Step) -> None:
        """Does what must be done before beginning again: a wait, or a hook."""
        if step["next"] == "wait":
            await self._wait(step["handle"].is_over, step["error"])
        elif step["next"] == "perform" and step["work"] == "compensate":
            await self._perform(step, lambda it: self._tools[it.tool].compensation(it))
        elif step["next"] == "perform":
            try:
                await self._perform(step, lambda it: self._tools[it.tool].reconciliation(it))
            except Exception as error:
                # The hook's failure is recorded, and a person is asked instead.
                if failure_of(error) is None:
                    raise

    async def _wait(self, is_over: Callable[[], bool], fault: wire.Fault | None) -> None:
        if fault is None:
            await poll(self._io, is_over, math.inf)
            return
        error = error_of(fault)
        ask = self._run._scope().ask
        # A framework has no way to ask about a pause.
        review = error.review if ask and isinstance(error, NeedsReview) else None
        left = self._run._wait - (time.monotonic() - self._started)
        if review:
            left = min(left, wait_left(self._run, review))
        if left > 0 and await poll(self._io, is_over, left):
            return
        if not (ask and review):
            raise error
        await self._io.store(partial(ask, review))

    async def _perform(self, task: wire.Task, runner: Runner) -> Reply:
        if task["other_run"] is None:
            return await self._perform_in(self._run, task, runner)
        other = self._run._visiting(task["other_run"], task["handle"])
        with within(other._scope()):
            return await self._perform_in(other, task, runner)

    async def _perform_in(self, run: CallingRun, task: wire.Task, runner: Runner) -> Reply:
        context = run._context_class(
            run=run,
            tool=task["tool"],
            arguments=task["arguments"],
            idempotency_key=task["idempotency_key"],
            result=task["result"],
            _permit=task["handle"],
            _is_guarded=task["is_guarded"],
        )
        judge = Judge(context, is_hook=task["work"] != "run")
        token = running_call.set(context)
        try:
            judge.job = runner(context)
            judge.not_applied = self._tools[context.tool].not_applied
            value = await self._invoke(judge, task["timeout_secs"])
        except BaseException as error:
            await self._fail(judge, error)
            raise
        finally:
            running_call.reset(token)
        finished = await self._io.store(partial(judge.finish, judge.of_result(value)))
        return self._reply(value, "tool", finished["notes"])

    async def _invoke(self, judge: Judge, timeout: float | None) -> Any:
        assert judge.job is not None
        try:
            return await self._io.invoke(judge.job.function, timeout, judge.threads)
        except Overran:
            why = f"`{judge.context.tool}` timed out after {timeout:g} s, and may be running still"
            raise ToolTimeout(why) from None

    async def _fail(self, judge: Judge, error: BaseException) -> None:
        finish = partial(judge.finish, judge.of_error(error), error)
        if not isinstance(error, Exception):
            # An exit or a cancellation goes on, whatever becomes of the store.
            with suppress(LeewayError):
                await self._io.store(finish)
            return
        finished = await self._io.store(finish)
        reply = self._reply(None, "tool", finished["notes"])
        vars(error)["__leeway__"] = Failure(reply, finished["failure"])

    def _reply(self, result: Any, source: str, notes: wire.Notes) -> Reply:
        edit = notes["edited"]
        self._run._messages.extend(notes["messages"])
        return Reply(
            result=result,
            source=source,
            alarm=self._run._raised(alarm_of(notes["alarm"])),
            edited=Call(edit["name"], edit["args"]) if edit else None,
            messages=tuple(notes["messages"]),
            first_run=notes["first_run"],
            _before=notes["before"],
            _after=notes["after"],
        )


def _withdraw(step: wire.Step | None) -> None:
    if step and step["next"] == "perform":
        outcome: Outcome = "not_applied" if step["work"] == "run" else "failed"
        step["handle"].finish(
            ending={"outcome": outcome, "content": "it was cancelled before it started"}
        )
