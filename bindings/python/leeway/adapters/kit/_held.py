"""Making a framework's calls in a run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from leeway import _generated as wire
from leeway._call import Call, Reply, RunningCall, running_call
from leeway._delivery import Delivery, after_middleware
from leeway._errors import InvalidCall
from leeway._job import Job
from leeway._ledgers import login
from leeway._records import Alarm
from leeway._supervisor import Run
from leeway._values import encode
from leeway.adapters.kit._interrupts import Node, is_gated
from leeway.adapters.kit._notes import TURN_ALARM, Notes


@dataclass(frozen=True)
class Held:
    """A run, while an adapter makes calls in it. `Adapter.hold` gives one."""

    run: Run
    _adapters: wire.AdaptersHandle
    _delivery: Delivery
    _turn_alarm: Alarm | None
    _node: Node | None

    async def call(
        self,
        call: Call,
        job: Callable[[str, dict[str, Any]], Job | None],
        *,
        is_approved: bool = False,
    ) -> Reply:
        """Passes `call` through the middleware and every check. If it may not run, raises `Refused`.

        `job` gets the tool and the arguments to run, which a person may have edited. It gives None
        for a tool that the framework lacks. `is_approved` says that a person approved `call` in the
        framework, so that arguments other than those that were asked about are their edit.
        """
        tools = self.run.supervisor._tools
        call, ignored = tools.split(call)

        def framework_job(_: Call, context: RunningCall) -> Job:
            tool = tools[context.tool]
            passed = ignored if context.tool == call.tool else {}
            arguments = {**context.arguments, **passed}
            if tool.offer and tool.offer.is_remote and context._is_guarded:
                schema = encode(tool.offer.schema)
                if fault := self._adapters.check_arguments(
                    schema=schema, arguments=encode(arguments)
                ):
                    raise InvalidCall(f"`{context.tool}` was not run: {fault}")
            found = job(context.tool, arguments)
            context._is_for_a_framework = found is not None
            return found or tool.job(context, passed, as_json=True)

        try:
            amend = self._record_approval if is_approved else None
            reply = await self._delivery.supervise(self.run, call, framework_job, amend)
        except BaseException as error:
            # The adapter may tell the model of it, so that it never reaches `hold`.
            self._delivery.give_up(error)
            vars(error)[TURN_ALARM] = self._turn_alarm
            raise
        notes = Notes.on(reply)._or_of_turn(self._turn_alarm)
        return replace(reply, alarm=notes.alarm, _after=notes.after)

    async def needs_approval(self, call: Call) -> bool:
        """Whether the framework should ask a person about `call`. If so, its review is open."""
        # Such a run's calls wait for people themselves.
        gated = [] if self.run._wait else await self._gated([call])
        request = partial(self.run.request_approvals, gated)
        return bool(gated and await self._delivery.io.store(request))

    async def record_rejection(self, call_id: str, why: str | None = None) -> None:
        """Closes the review of a call that a person rejected in the framework."""
        request = partial(
            self._adapters.record_rejection,
            run=self.run._open_handle(),
            call_id=call_id,
            by=login(),
            why=why,
        )
        await self._delivery.io.store(request)

    async def interrupt_for(self, calls: Iterable[Call], *, is_concurrent: bool = False) -> None:
        """In a `Node`, interrupts until none of `calls` waits for approval.

        `is_concurrent` says that other calls may be asking in the same node at the same time.
        """
        if self._node and (gated := await self._gated(calls)):
            rivals = "" if is_concurrent else None
            ask = partial(self._node._ask_approvals, self.run, self._adapters, gated, rivals)
            await self._delivery.io.store(ask)

    async def _gated(self, calls: Iterable[Call]) -> list[Call]:
        """Those that need approval, as the middleware will hand them on."""
        io = self._delivery.io
        tools = self.run.supervisor._tools
        asking = await io.store(lambda: [c for c in calls if is_gated(self.run, self._adapters, c)])
        handed = [await after_middleware(io, self.run, tools.split(call)[0]) for call in asking]
        return [call for call in handed if call]

    def _record_approval(self, call: Call) -> Call:
        wired = self.run.supervisor._tools.for_rust(call)
        asked = self._adapters.record_approval(
            run=self.run._open_handle(), call=wired, by=login(), may_edit=True
        )
        return call if asked is None else replace(call, arguments=asked)


def note_tool_error(error: BaseException) -> None:
    """Says that the running tool raised `error`, which its framework will turn into a result."""
    call = running_call.get()
    if call and call._raised is None:
        call._raised = error
