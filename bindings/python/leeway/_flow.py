"""One call from `begin` to `finish`: Rust judges, and this runs what it permits."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from typing import Any, Protocol

from leeway._base_supervisor import BaseSupervisor
from leeway._call import Call, Reply, RunningCall, running_call
from leeway._errors import (
    LeewayError,
    NeedsReview,
    Refused,
    ToolTimeout,
    error_of,
)
from leeway._io import Io, Overran, poll
from leeway._job import Job, Judge
from leeway._records import Alarm, Review, alarm_of, variant
from leeway._scope import Scope
from leeway._values import Json
from leeway._wire import Handle

Step = tuple[Any, "Handle | None"]
"""What `begin` answered."""


Runner = Callable[[RunningCall], Job]


class CallingRun(Protocol):
    """What a call needs of its run."""

    _wait: float
    _context_class: type[RunningCall]

    @property
    def supervisor(self) -> BaseSupervisor: ...
    def _open_handle(self) -> Handle: ...
    def _scope(self) -> Scope: ...
    def _parent(self) -> Handle | None: ...
    def _raised(self, alarm: Alarm | None) -> Alarm | None: ...


@dataclass(frozen=True)
class Failure:
    """What is known of a call that raised. It rides on the tool's own exception."""

    reply: Reply
    may_be_retried: bool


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

    async def execute(self, call: Call, runner: Runner, *peers: Handle) -> Reply:
        request = self._tools.wire(call)
        parent = self._run._parent()
        while True:
            try:
                step = await self.begin("begin", request, parent, *peers)
            except Refused as refused:
                self._run._raised(refused.alarm)
                raise
            reply = await self.carry_out(step, runner)
            if reply is not None:
                return reply

    async def begin(self, operation: str, parameters: Json, *peers: Handle | None) -> Step:
        request = partial(self._run._open_handle().send, operation, parameters, *peers)
        return await self._io.store(request, _withdraw)

    async def carry_out(self, step: Step, runner: Runner | None = None) -> Reply | None:
        """Returns nothing if it is time to begin again."""
        answer, handle = step
        if answer["next"] == "reply":
            return self._reply(answer["result"], variant(answer["source"])[0], answer["notes"])
        assert handle is not None
        if answer["next"] == "wait":
            await self._wait(handle, answer["error"])
        elif answer["next"] == "run":
            assert runner is not None
            return await self._perform(answer, handle, runner)
        elif answer["next"] == "compensate":
            await self._perform(answer, handle, lambda it: self._tools[it.tool].compensation(it))
        else:
            try:
                await self._perform(
                    answer, handle, lambda it: self._tools[it.tool].reconciliation(it)
                )
            except Exception as error:
                # The hook's failure is recorded, and a person is asked instead.
                if failure_of(error) is None:
                    raise
        return None

    async def _wait(self, wait: Handle, fault: dict[str, Any] | None) -> None:
        is_over = partial(wait.ask, "is_over")
        if fault is None:
            await poll(self._io, is_over, math.inf)
            return
        error, ask = error_of(fault), self._run._scope().ask
        assert isinstance(error, NeedsReview)
        left = self._run._wait - (time.monotonic() - self._started)
        if ask:
            left = min(left, wait_left(self._run, error.review))
        if left > 0 and await poll(self._io, is_over, left):
            return
        if not ask:
            raise error
        await self._io.store(partial(ask, error.review))

    async def _perform(self, task: dict[str, Any], permit: Handle, runner: Runner) -> Reply:
        context = self._run._context_class(
            run=self._run,
            tool=task["tool"],
            arguments=task["arguments"],
            idempotency_key=task["idempotency_key"],
            result=task["result"],
            _permit=permit,
            _is_guarded=task["is_guarded"],
        )
        judge = Judge(context, is_hook=task["next"] != "run")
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
        vars(error)["__leeway__"] = Failure(reply, finished["may_be_retried"])

    def _reply(self, result: Any, source: str, notes: dict[str, Any]) -> Reply:
        alarm, edit = alarm_of(notes["alarm"]), notes["edited"]
        self._run._raised(alarm)
        return Reply(
            result=result,
            source=source,
            alarm=alarm,
            edited=edit and Call(edit["name"], edit["args"]),
            _before=notes["before"],
            _after=notes["after"],
        )


def _withdraw(step: Step) -> None:
    answer, permit = step
    if permit and answer["next"] != "wait":
        outcome = "not_applied" if answer["next"] == "run" else "failed"
        permit.ask("finish", outcome={outcome: "it was cancelled before it started"})
