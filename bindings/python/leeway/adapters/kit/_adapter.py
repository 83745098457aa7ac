"""A supervisor, as a framework's adapter uses it."""

import json
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, cast
from weakref import WeakSet

from leeway import _generated as wire
from leeway import _native, _scope
from leeway._answers import alarm_of
from leeway._delivery import Delivery
from leeway._errors import LeewayError
from leeway._records import Alarm
from leeway._supervisor import Run, Supervisor
from leeway._tool import Offer
from leeway._values import encode_transcript
from leeway.adapters.kit._held import Held
from leeway.adapters.kit._interrupts import Node
from leeway.adapters.kit._sync import current_io, invoke
from leeway.adapters.kit._turn import Turn

_warned: WeakSet[Supervisor] = WeakSet()


def open_run(supervisor: Supervisor | None = None) -> Run | None:
    """The run that this code is in. Unlike `Supervisor.current_run`, it is never another thread's."""
    scope = _scope.innermost(lambda run: supervisor in (None, run.supervisor))
    return scope.run if scope else None


class Adapter:
    """What an adapter asks of a supervisor. All that are made for one supervisor share their runs."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self._handle = supervisor._handle.adapters()

    def offer(self, tools: Mapping[str, Callable[[], Offer]]) -> None:
        """Takes in a framework's tools. Only new ones are described, and a declaration wins."""
        self.supervisor._tools.adopt(tools)

    def knows(self, tool: str) -> bool:
        """Whether it was offered or declared."""
        return tool in self.supervisor._tools

    def cannot_supervise(self, tools: Iterable[str], why: str) -> None:
        """Raises if a declaration or a setting counts on one of these tools being supervised."""
        if tools := list(tools):
            self._handle.cannot_supervise(tools=tools, why=why)

    @asynccontextmanager
    async def hold(
        self, id: str, turn: Turn | None = None, node: Node | None = None
    ) -> AsyncIterator[Held]:
        """The run that the user has opened, or else the one called `id`, which rests afterwards."""
        io = current_io()
        wired: wire.GivenTurn | None = None
        if turn:
            calls = self.supervisor._tools.readable(turn.calls)
            earlier = cast(list[wire.GivenMessage], list(turn.earlier))
            wired = {"earlier": earlier, "thought": turn.thought, "calls": calls}
        with Delivery(io) as delivery:
            async with self._run(id, wired) as run:
                alarm = None
                # An agent that works inside a tool has a transcript of its own.
                if wired and run._parent() is None:
                    follow = partial(self._handle.follow, run=run._open_handle(), turn=wired)
                    alarm = run._raised(alarm_of(await io.store(follow)))
                with _scope.within(node._scope(run, self._handle) if node else run._scope()):
                    yield Held(run, self._handle, delivery, alarm, node)

    async def close(self, id: str) -> None:
        """Ends the attempt of the run called `id`, if it was held and now rests."""
        await current_io().store(partial(self._handle.close, id=id))

    async def start_over(self, id: str, checkpoint: str | None) -> None:
        """Starts a new attempt, since the model starts afresh. An open run goes to `checkpoint`."""
        io = current_io()
        run = open_run(self.supervisor)
        # Closing would give up on the calls of tasks that run beside this one.
        if run and all(effect.state != "running" for effect in await io.store(run.effects)):
            await run._close(io)
            run._checkpoint = checkpoint
            await run._open(io)
        await self.close(id)

    async def call_model(self, id: str, body: Any, send: Callable[[Any], Any]) -> Any:
        """Calls `send(body)` through the supervisor's middleware."""
        if not self.supervisor._middleware:
            return await invoke(partial(send, body))
        async with self.hold(id) as held:
            return await held.run._call_model(current_io(), body, send)

    async def alarm_at_end(self, messages: Sequence[object]) -> Alarm | None:
        """The alarm that the last of some messages in a provider's shape raises. It uses no run."""
        ask = partial(self._handle.alarm_at_end, transcript=encode_transcript(messages))
        return alarm_of(await current_io().store(ask))

    def claude_code_hooks(self) -> dict[str, Callable[[Mapping[str, Any]], Any]]:
        """By event, a function that answers a hook's payload as `leeway hook claude-code` does."""

        def respond(payload: Mapping[str, Any]) -> Any:
            output = _native.claude_hook(self.supervisor._handle._object, json.dumps(payload))
            return json.loads(output or "{}")

        return dict.fromkeys(_native.claude_hook_events(), respond)

    @asynccontextmanager
    async def _run(self, id: str, turn: wire.GivenTurn | None) -> AsyncIterator[Run]:
        if run := open_run(self.supervisor):
            yield run
            return
        self._warn_of_a_run_elsewhere()
        io = current_io()
        run = Run(self.supervisor, id)
        hold = partial(self._handle.hold, id=id, turn=turn)
        run._handle = handle = await io.store(hold, self._release)
        try:
            with _scope.within(run._scope()):
                try:
                    await run._reconcile(io)
                    yield run
                finally:
                    # Once the run rests, a person is asked about whatever is still unknown.
                    with suppress(LeewayError):
                        await run._reconcile(io)
        finally:
            await io.store(partial(self._release, handle))

    def _release(self, run: wire.RunHandle) -> None:
        self._handle.release(run=run)

    def _warn_of_a_run_elsewhere(self) -> None:
        other = self.supervisor.current_run
        if other and self.supervisor not in _warned:
            _warned.add(self.supervisor)
            logging.getLogger("leeway").warning(
                "an agent has a run of its own, and not %r, which another thread has open;"
                " if it belongs there, start it through `run.bind`",
                other.id,
            )
