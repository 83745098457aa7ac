"""A run, in the hands of its one writer."""

from __future__ import annotations

import contextvars
import functools
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ParamSpec, TypeVar

from typing_extensions import Self

from leeway import _generated as wire
from leeway import _scope
from leeway._answers import Approvals, Rollback, alarm_of, dated, review_of
from leeway._base_supervisor import BaseSupervisor, Handler
from leeway._call import Call, Reply, RunningCall, running_call
from leeway._delivery import Delivery, adeliver, deliver
from leeway._errors import Duplicate, RunBusy, RunClosed, expect
from leeway._flow import Flow, failure_of
from leeway._io import ASYNC, BLOCKING, Io, finish, poll
from leeway._job import Job
from leeway._records import Alarm, Effect, Event, Order, Review
from leeway._scope import Scope
from leeway._tool import Tool
from leeway._verdict import Checker

P = ParamSpec("P")
T = TypeVar("T")

_KEPT = 100
"""How many alarms, and how many messages, a run keeps."""
_log = logging.getLogger("leeway")


class BaseRun(Checker):
    """A run, less what leads back to a `Supervisor` or a `Harness`, which `Run` adds."""

    _context_class: type[RunningCall] = RunningCall

    def __init__(
        self,
        supervisor: BaseSupervisor,
        id: str,
        *,
        goal: str | None = None,
        labels: Mapping[str, str] | None = None,
        checkpoint: str | None = None,
        wait: float = 0,
        wait_for_lease: float = 0,
    ) -> None:
        expect(Real, wait=wait, wait_for_lease=wait_for_lease)
        self.supervisor = supervisor
        self.id = id
        self.goal = goal
        self._labels = labels
        self._checkpoint = checkpoint
        self._wait = wait
        self._wait_for_lease = wait_for_lease
        self._handle: wire.RunHandle | None = None
        self._own_scope = Scope(self)
        self._alarms: deque[Alarm] = deque(maxlen=_KEPT)
        self._messages: deque[str] = deque(maxlen=_KEPT)

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def open(self) -> Self:
        """Open the run, or resume it. Only `with` makes it the one that decorated tools use."""
        finish(self._open(BLOCKING))
        return self

    async def aopen(self) -> Self:
        await self._open(ASYNC)
        return self

    def close(self) -> None:
        """End the attempt. Each outcome that is still unknown is reconciled, or gets a review."""
        finish(self._close(BLOCKING))

    async def aclose(self) -> None:
        await self._close(ASYNC)

    def call(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, id: str | None = None
    ) -> Any:
        """Call a tool by its name, and return its result. `id` is the model's id for the call."""
        return self.dispatch(Call(tool, arguments or {}, id)).result

    async def acall(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, id: str | None = None
    ) -> Any:
        return (await self.adispatch(Call(tool, arguments or {}, id))).result

    def dispatch(self, call: Call) -> Reply:
        """The same as `call`, but with the notes for the model, such as a nudge."""
        return deliver(partial(self._call, call))

    async def adispatch(self, call: Call) -> Reply:
        return await adeliver(partial(self._call, call))

    def call_model(self, body: Any, send: Callable[[Any], T]) -> T:
        """Call `send(body)` through the middleware."""
        result: T = finish(self._call_model(BLOCKING, body, send))
        return result

    async def acall_model(self, body: Any, send: Callable[[Any], Awaitable[T]]) -> T:
        result: T = await self._call_model(ASYNC, body, send)
        return result

    def rollback(self) -> Rollback:
        """Undo every compensatable effect, newest first. After a failure or crash, call it again."""
        return finish(self._rollback(BLOCKING))

    async def arollback(self) -> Rollback:
        return await self._rollback(ASYNC)

    def request_approvals(self, calls: Iterable[Call]) -> Approvals:
        """Ask about all of a turn's calls that need approval, at once and before any runs."""
        answer = self._open_handle().request_approvals(calls=self.supervisor._tools.readable(calls))
        self.supervisor._trace_reviews(answer["reviews"])
        return Approvals(reviews=answer["reviews"], request=dict(answer["request"]))

    async def arequest_approvals(self, calls: Iterable[Call]) -> Approvals:
        return await ASYNC.store(partial(self.request_approvals, calls))

    def start_turn(self, thought: str = "", calls: Iterable[Call] = ()) -> Alarm | None:
        """Note a reply of the model, so that its calls count as one turn. This is optional."""
        wired = self.supervisor._tools.readable(calls)
        answer = self._open_handle().start_turn(thought=thought, calls=wired)
        return self._raised(alarm_of(answer))

    def person_spoke(self, message_id: str | None = None, *, words: str | None = None) -> None:
        """Note new instructions: loop checks start afresh, and an irreversible call may recur.

        A message whose id the run has had before, as when a queue delivers it again, allows nothing.
        Its `words` are only for the judge.
        """
        self._open_handle().person_spoke(message_id=message_id, words=words)

    def compacted(self) -> None:
        """Note that earlier messages were summarised or dropped, so a call may recur reworded."""
        self._open_handle().compacted()

    def new_task(self) -> None:
        """Note a new task that no person set, such as a timer's tick: loop checks start afresh."""
        self._open_handle().new_task()

    def remember(self, call_ids: Iterable[str]) -> None:
        """Note that the agent still has the results of these calls of earlier attempts."""
        expect(Iterable, call_ids=call_ids)
        self._open_handle().remember(call_ids=list(call_ids))

    def checkpoint(self) -> str:
        """Which results the agent has now. Save it with the agent's state, and open from it."""
        return self._open_handle().checkpoint()

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """`function`, made to belong to this run in whichever thread calls it."""
        expect(Callable, function=function)
        context = contextvars.copy_context()
        context.run(_scope.enter, self._scope())

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            return context.copy().run(function, *args, **kwargs)

        return bound

    @property
    def labels(self) -> dict[str, str]:
        """Its labels. Once it is open, they include those of earlier attempts."""
        return self._handle.labels() if self._handle else dict(self._labels or {})

    @property
    def messages(self) -> list[str]:
        """The latest 100 things that people told this attempt, as the model should read them."""
        return list(self._messages)

    @property
    def alarms(self) -> list[Alarm]:
        """The latest 100 alarms of this attempt, oldest first."""
        return list(self._alarms)

    @property
    def stopped(self) -> Alarm | None:
        """The alarm that says to hand back to a person, until there is progress or one speaks."""
        return alarm_of(self._open_handle().stopped())

    @property
    def halted(self) -> Order | None:
        """The order by which a person has paused or stopped it. It may briefly wait for the store."""
        order = self._open_handle().halted()
        return dated(Order, order) if order else None

    def effects(self) -> list[Effect]:
        """Every effect of every attempt, oldest first."""
        return [Effect(**it) for it in self._open_handle().effects()]

    def reviews(self) -> list[Review]:
        """Every review of every attempt, open or not, oldest first."""
        return [review_of(it) for it in self._open_handle().reviews()]

    def history(self) -> list[Event]:
        """Every event of every attempt, oldest first."""
        return [dated(Event, it) for it in self._open_handle().history()]

    def _open_handle(self) -> wire.RunHandle:
        if self._handle is None:
            raise RunClosed(f"run `{self.id}` is not open; use it in a `with` statement")
        return self._handle

    def _scope(self) -> Scope:
        return _scope.innermost(lambda run: run is self) or self._own_scope

    def _parent(self) -> wire.PermitHandle | None:
        context = running_call.get()
        return context._permit if context and context.run is self else None

    def _visiting(self, id: str, permit: wire.PermitHandle) -> Self:
        """The other run whose effect a hook is to settle. It is open until the permit is finished."""
        other = type(self)(self.supervisor, id)
        other._handle = permit.run()
        return other

    def _raised(self, alarm: Alarm | None) -> Alarm | None:
        if alarm and not alarm.ongoing:
            self._alarms.append(alarm)
            _log.warning("run %r: %s (%s): %r", self.id, alarm.level, alarm.kind, alarm.why)
            self.supervisor._announce(alarm, self)
        return alarm

    async def _open(self, io: Io) -> None:
        take = partial(
            self.supervisor._handle.open,
            id=self.id,
            goal=self.goal,
            labels=self._labels,
            checkpoint=self._checkpoint,
        )
        taken: list[wire.RunHandle] = []

        def is_taken() -> bool:
            try:
                taken.append(take())
            except RunBusy:
                return False
            return True

        is_open = self._wait_for_lease > 0 and await poll(io, is_taken, self._wait_for_lease)
        self._handle = taken.pop() if is_open else await io.store(take)
        try:
            await self._reconcile(io)
        except BaseException:
            await io.store(self._handle.close)
            raise

    async def _close(self, io: Io) -> None:
        if self._handle is None:
            return
        try:
            await self._reconcile(io)
        except RunClosed:
            pass
        finally:
            await io.store(self._handle.close)

    async def _reconcile(self, io: Io) -> None:
        if self.supervisor._tools.reconciles:
            await Flow(io, self).drain(self._open_handle().begin_reconciliation)

    async def _rollback(self, io: Io) -> Rollback:
        flow = Flow(io, self)
        handle = self._open_handle()
        undone = await io.store(handle.rollback_order)
        for effect in undone:
            await flow.drain(partial(handle.begin_undo, effect=effect))
        standing = await io.store(handle.standing)
        return Rollback(undone=undone, standing=[Effect(**it) for it in standing])

    async def _call(
        self,
        call: Call,
        delivery: Delivery,
        own: Tool | None = None,
        ignored: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Calls the decorated function `own`, or else a tool by name, with JSON to convert."""
        tools = self.supervisor._tools
        if own is None:
            expect(Call, call=call)
            expect(Hashable, tool=call.tool)
        if own is None and call.tool in tools and isinstance(call.arguments, Mapping):
            stored, ignored = tools[call.tool].complete(call.arguments)
            call = Call(call.tool, stored, call.id)

        def job(call: Call, context: RunningCall) -> Job:
            # The same function may have been decorated again since.
            tool = own if own and own.name == context.tool else tools[context.tool]
            return tool.job(context, {**call.arguments, **(ignored or {})}, as_json=tool is not own)

        try:
            reply = await delivery.supervise(self, call, job)
        except Duplicate as duplicate:
            if failure_of(duplicate) is None:
                duplicate.result = tools[call.tool].decode(duplicate.result)
            raise
        if reply.source in ("tool", "middleware"):
            return reply
        return replace(reply, result=tools[(reply.edited or call).tool].decode(reply.result))

    async def _call_model(self, io: Io, body: Any, send: Callable[[Any], Any]) -> Any:
        expect(Callable, send=send)
        if self._handle:
            await Flow(io, self).drain(self._handle.begin_model_call)

        async def innermost(body: Any) -> Any:
            return await io.invoke(partial(send, body))

        handler: Handler = innermost
        for layer in reversed(self.supervisor._middleware):
            handler = partial(layer._around_model, io, self, handler)
        return await handler(body)
