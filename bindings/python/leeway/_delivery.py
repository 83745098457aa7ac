"""Taking a call through the middleware to the journal, and its result back to the caller."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from typing_extensions import Self

from leeway import _generated as wire
from leeway._base_supervisor import Handler, Layer
from leeway._call import Call, Reply, RunningCall, running_call
from leeway._flow import CallingRun, Flow
from leeway._io import ASYNC, BLOCKING, Io, finish
from leeway._job import Job, note_leaving_a_call
from leeway._tracing import tracer


class Delivery:
    """One caller's wait for a result. If that raises, a retry gets the recorded result."""

    def __init__(self, io: Io) -> None:
        self.io = io
        self._outer_call = running_call.get()
        self._ticket: wire.TicketHandle | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error:
            self.give_up(error)

    def give_up(self, error: BaseException) -> None:
        note_leaving_a_call(error)
        if self._ticket:
            self._ticket.give_up(for_good=self.io is BLOCKING)
        # Ctrl-C may come between any two lines, even those that put this back.
        if running_call.get() is not self._outer_call:
            running_call.set(self._outer_call)

    async def supervise(
        self,
        run: CallingRun,
        call: Call,
        job: Callable[[Call, RunningCall], Job],
        amend: Callable[[Call], Call] | None = None,
    ) -> Reply:
        """`amend` may block, and has the last word on the call after the middleware."""
        if traced := tracer():
            return await traced.around(
                run.id, call, partial(self._supervise, run, call, job, amend)
            )
        return await self._supervise(run, call, job, amend, None)

    async def _supervise(
        self,
        run: CallingRun,
        call: Call,
        job: Callable[[Call, RunningCall], Job],
        amend: Callable[[Call], Call] | None,
        span: wire.SpanHandle | None,
    ) -> Reply:
        io = self.io
        scope = run._scope()
        self._ticket = ticket = run._open_handle().ticket(span=span)
        if scope.prepare:
            call = await io.store(partial(scope.prepare, call))

        async def execute(call: Call, tries: wire.TriesHandle | None = None) -> Reply:
            if scope.admit:
                await io.store(partial(scope.admit, call))
            if amend:
                call = await io.store(partial(amend, call))
            return await Flow(io, run).execute(call, partial(job, call), ticket, tries)

        if not run.supervisor._middleware:
            return await execute(call)
        given = run.supervisor._tools.for_rust(call)
        tries = run._open_handle().tries(call=given, parent=run._parent())

        async def innermost(call: Call) -> Reply:
            worked = False
            try:
                reply = await execute(call, tries)
                worked = True
                return reply
            finally:
                tries.note(worked=worked)

        return await _through(io, run, run.supervisor._middleware, innermost, call)


async def _through(
    io: Io, run: CallingRun, layers: Sequence[Layer], handler: Handler, call: Call
) -> Reply:
    for layer in reversed(layers):
        handler = partial(layer._around_tool, io, run, handler)
    reply: Reply = await handler(call)
    return reply


def deliver(flow: Callable[[Delivery], Coroutine[Any, Any, Reply]]) -> Reply:
    """Not by `with`, since Ctrl-C could strike in `__exit__` and lose a result that counts as given."""
    delivery = Delivery(BLOCKING)
    try:
        return finish(flow(delivery))
    except BaseException as error:
        delivery.give_up(error)
        raise


async def adeliver(flow: Callable[[Delivery], Coroutine[Any, Any, Reply]]) -> Reply:
    with Delivery(ASYNC) as delivery:
        return await flow(delivery)


class _Reached(BaseException):
    """Ends a trial of the middleware. It is no `Exception`, so that no layer takes it for a failure."""

    def __init__(self, call: Call) -> None:
        self.call = call


async def after_middleware(io: Io, run: CallingRun, call: Call) -> Call | None:
    """`call` as the user's own middleware would hand it on, if it would. Nothing is run."""

    async def stop(call: Call) -> Reply:
        raise _Reached(call)

    layers = [layer for layer in run.supervisor._middleware if layer._wraps_tool_calls()]
    try:
        # A failure comes again when the call is made, and is reported then.
        with suppress(Exception):
            await _through(io, run, layers, stop, call)
    except _Reached as reached:
        return reached.call
    return None
