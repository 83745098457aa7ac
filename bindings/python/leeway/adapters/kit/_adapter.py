"""A supervisor, as a framework's adapter uses it."""

import json
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeAlias, cast
from weakref import WeakSet

from leeway import _generated as wire
from leeway import _native, _scope
from leeway._answers import alarm_of
from leeway._call import Call
from leeway._delivery import Delivery
from leeway._errors import InvalidSetting, LeewayError
from leeway._records import Alarm
from leeway._supervisor import Run, Supervisor
from leeway._tool import Offer
from leeway._tracing import tracer
from leeway._values import as_text, encode_transcript
from leeway.adapters.kit._held import Held
from leeway.adapters.kit._history import Entry, Resumption, lacks_a_result, wire_entry
from leeway.adapters.kit._interrupts import Node
from leeway.adapters.kit._sync import current_io, invoke
from leeway.adapters.kit._turn import Turn

Labels: TypeAlias = Mapping[str, str] | Callable[[Any], Mapping[str, str] | None] | None
"""A run's labels, or a function that works them out from the framework's own context."""

_warned: WeakSet[Supervisor] = WeakSet()


def open_run(supervisor: Supervisor | None = None) -> Run | None:
    """The run that this code is in. Unlike `Supervisor.current_run`, it is never another thread's."""
    scope = _scope.innermost(lambda run: supervisor in (None, run.supervisor))
    return scope.run if scope else None


class Adapter:
    """What an adapter asks of a supervisor. All that are made for one supervisor share their runs."""

    def __init__(self, supervisor: Supervisor, *, labels: Labels = None) -> None:
        if not (labels is None or isinstance(labels, Mapping) or callable(labels)):
            raise InvalidSetting("`labels` must be a mapping, or a function that gives one")
        self.supervisor = supervisor
        self._labels = labels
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
        self, id: str, turn: Turn | None = None, node: Node | None = None, *, context: Any = None
    ) -> AsyncIterator[Held]:
        """The run that the user has opened, or else the one called `id`, which rests afterwards.

        Either gets the adapter's labels. A function works them out from `context`.
        """
        io = current_io()
        labels = self._labels_for(context)
        wired: wire.GivenTurn | None = None
        if turn:
            calls = self.supervisor._tools.readable(turn.calls)
            earlier = cast(list[wire.GivenMessage], list(turn.earlier))
            wired = {"earlier": earlier, "thought": turn.thought, "calls": calls}
        with Delivery(io) as delivery:
            async with self._run(id, wired) as run:
                if labels:
                    await io.store(
                        partial(self._handle.label, run=run._open_handle(), labels=labels)
                    )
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

    async def before_model(self, id: str, *, context: Any = None) -> None:
        """Raises `Paused` or `Stopped` if a person has said that the run may take no turn."""
        labels = self._labels_for(context)
        await current_io().store(partial(self._handle.check_orders, id=self._id(id), labels=labels))

    async def stand_ins(self, id: str, history: Sequence[Entry]) -> dict[str, str]:
        """By id, words for each call that has no result, so that the conversation can go on."""
        if not lacks_a_result(history):
            return {}
        ask = partial(
            self._handle.stand_ins, id=self._id(id), history=list(map(wire_entry, history))
        )
        return {it["call_id"]: it["text"] for it in await current_io().store(ask)}

    async def resumption(
        self,
        id: str,
        history: Sequence[Entry],
        *,
        stopped_for: Sequence[str] = (),
        is_in_place: bool = False,
    ) -> Resumption | None:
        """How to carry on, unless nothing has been decided that the agent can act on.

        `stopped_for` are reviews that the framework is known to have stopped for. `is_in_place`
        says that it can only carry on where it stopped, so that there is no note and no call.
        """
        ask = partial(
            self._handle.resumption,
            id=self._id(id),
            history=list(map(wire_entry, history)),
            stopped_for=list(stopped_for),
            is_in_place=is_in_place,
        )
        found = await current_io().store(ask)
        if found is None:
            return None
        stand_ins = {it["call_id"]: it["text"] for it in found["stand_ins"]}
        calls = [Call(it["tool"], it["arguments"], it["id"]) for it in found["calls"]]
        return Resumption(stand_ins, found["note"], calls)

    async def note_expiries(self, id: str) -> None:
        """Says that the model is told of the requests that expired, where no history will show it."""
        async with self._run(id, None) as run:
            await current_io().store(partial(self._handle.note_expiries, run=run._open_handle()))

    async def call_model(
        self, id: str, body: Any, send: Callable[[Any], Any], *, context: Any = None
    ) -> Any:
        """Calls `send(body)` through the supervisor's middleware, after `before_model`."""
        await self.before_model(id, context=context)
        if not self.supervisor._middleware:
            return await invoke(partial(send, body))
        async with self.hold(id, context=context) as held:
            return await held.run._call_model(current_io(), body, send)

    async def alarm_at_end(self, messages: Sequence[object]) -> Alarm | None:
        """The alarm that the last of some messages in a provider's shape raises. It uses no run."""
        ask = partial(self._handle.alarm_at_end, transcript=encode_transcript(messages))
        return alarm_of(await current_io().store(ask))

    def claude_code_hooks(self) -> dict[str, Callable[[Mapping[str, Any]], Any]]:
        """By event, a function that answers a hook's payload as `leeway hook claude-code` does."""

        def respond(payload: Mapping[str, Any]) -> Any:
            if labels := self._labels_for(payload):
                payload = {**payload, "leeway_labels": labels}
            output = _native.claude_hook(self.supervisor._handle._object, json.dumps(payload))
            answer = json.loads(output or "{}")
            if traced := tracer():
                traced.claude_hook(payload, answer)
            return answer

        return dict.fromkeys(_native.claude_hook_events(), respond)

    def claude_code_prompt(self, session_id: str) -> str | None:
        """The prompt that asks a session of those hooks to make the calls that people have decided."""
        id = f"claude-code-{session_id}"
        found = self._handle.resumption(id=id, history=[], stopped_for=[], is_in_place=False)
        if found is None:
            return None
        self._handle.note_expiries_in_session(id=id)
        calls = (
            f"Call `{it['tool']}` with exactly {as_text(it['arguments'])}" for it in found["calls"]
        )
        return "\n".join([found["note"] or "", *calls])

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

    def _id(self, own: str) -> str:
        run = open_run(self.supervisor)
        return run.id if run else own

    def _labels_for(self, context: Any) -> dict[str, str]:
        labels = self._labels(context) if callable(self._labels) else self._labels
        if not (labels is None or isinstance(labels, Mapping)):
            raise InvalidSetting(f"`labels` gave a {type(labels).__name__}, and not a mapping")
        return dict(labels or {})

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
