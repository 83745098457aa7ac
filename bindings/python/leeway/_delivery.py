"""Taking a call through the middleware to the journal, and its result back to the caller."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from typing_extensions import Self

from leeway._call import Call, CallContext, Reply
from leeway._flow import Flow
from leeway._io import BLOCKING, Io
from leeway._job import Job, note_leaving_a_call
from leeway._middleware import ToolRequest, through

if TYPE_CHECKING:
    from leeway._run import Run


class Delivery:
    """If its `with` ends in an exception, the caller has no result, so a retry gets the sealed one."""

    def __init__(self, io: Io, run: Run) -> None:
        self._io, self._run = io, run
        self._ticket = run._open_handle().make("ticket")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error:
            self.give_up(error)

    def give_up(self, error: BaseException) -> None:
        note_leaving_a_call(error)
        # Middleware may have handed the call to a thread that is still at work on it.
        is_alone = self._io is BLOCKING and not self._run.supervisor._middleware
        self._ticket.ask("give_up", for_good=is_alone)

    async def supervise(
        self,
        call: Call,
        job: Callable[[Call, CallContext], Job],
        amend: Callable[[Call], Call] | None = None,
    ) -> Reply:
        """`amend` may block, and has the last word on the call after the middleware."""
        io, run, scope = self._io, self._run, self._run._scope()
        if scope.prepare:
            call = await io.store(partial(scope.prepare, call))

        async def execute(call: Call, *peers: Any) -> Reply:
            if scope.admit:
                await io.store(partial(scope.admit, call))
            if amend:
                call = await io.store(partial(amend, call))
            return await Flow(io, run).execute(call, partial(job, call), self._ticket, *peers)

        if not run.supervisor._middleware:
            return await execute(call)
        tries = run._open_handle().send("tries", run.supervisor._tools.wire(call), run._parent())[1]
        assert tries is not None

        async def innermost(request: ToolRequest) -> Reply:
            worked = False
            try:
                reply = await execute(request.call, tries)
                worked = True
                return reply
            finally:
                tries.ask("note", worked=worked)

        reply: Reply = await through(
            io, run.supervisor._middleware, ToolRequest(run, call), innermost
        )
        return reply


class _Reached(BaseException):
    """Ends a trial of the middleware. It is no `Exception`, so that no layer takes it for a failure."""

    def __init__(self, call: Call) -> None:
        self.call = call


async def after_middleware(io: Io, run: Run, call: Call) -> Call | None:
    """`call` as the user's own middleware would hand it on, if it would. Nothing is run."""

    async def stop(request: ToolRequest) -> Reply:
        raise _Reached(request.call)

    layers = [layer for layer in run.supervisor._middleware if layer._wraps_tool_calls()]
    try:
        # A failure comes again when the call is made, and is reported then.
        with suppress(Exception):
            await through(io, layers, ToolRequest(run, call), stop)
    except _Reached as reached:
        return reached.call
    return None
