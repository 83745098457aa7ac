"""What every adapter does: find the run, show it the turn, and let the framework run the tool."""

import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal
from weakref import WeakKeyDictionary

from leeway import _scope
from leeway._call import Call, CallContext, Reply
from leeway._errors import Conflict, Duplicate, LoopBlocked, Refused
from leeway._flow import Job, failure_of
from leeway._io import Io
from leeway._records import Alarm, Review, alarm_of
from leeway._run import Run, wire_calls
from leeway._supervisor import Supervisor
from leeway._values import Json
from leeway._wire import Handle, members

Message = dict[str, Any]

_untold: WeakKeyDictionary[Supervisor, dict[str, Alarm]] = WeakKeyDictionary()
"""By run, what a reply of the model raised by itself. It goes out with the next result."""


def heard(
    parts: Sequence[str | None],
    *,
    name: str | None = None,
    author: Literal["runtime", "tool"] | None = None,
) -> Message:
    """A message in the user's role, with what the framework knows of it. The core says who spoke.

    A part is text, or None for a picture or a file.
    """
    text = "\n".join(part for part in parts if part is not None)
    known = {"name": name, "author": author}
    return {"input": {"text": text, "attachments": parts.count(None), **known}}


def parts_of(content: object) -> list[str | None]:
    """The parts of a string, or of a list of strings and content blocks."""
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return [text if isinstance(text, str) else None for text in texts]


def reply(text: str, *, has_calls: bool) -> Message:
    # The text tells who answers it only if it may have calls written in it.
    return {"reply": {"text": "" if has_calls else text, "has_calls": has_calls}}


def result(call_id: str) -> Message:
    return {"result": call_id}


def turn(earlier: Iterable[Message], thought: str, calls: Iterable[Call]) -> Json:
    """A reply of the model, whose calls are about to be made."""
    return members(earlier=list(earlier), thought=thought, calls=wire_calls(calls))


def new_id(framework: str) -> str:
    return f"{framework}-{uuid.uuid4()}"


@dataclass(frozen=True)
class Held:
    """A run, while an adapter makes calls in it."""

    io: Io
    run: Run

    async def call(self, call: Call, job: Callable[[CallContext], Job | None]) -> Reply:
        """`job` gives nothing for a tool that the framework lacks, which an edit may name."""

        def framework_job(_: Call, context: CallContext) -> Job:
            found = job(context)
            context._is_for_a_framework = found is not None
            return found or self.run.supervisor._tools[context.tool].job(context, {}, as_json=True)

        try:
            reply = await self.run._supervise(self.io, call, framework_job)
        except (Duplicate, Conflict) as refusal:
            # Asking for ever for what the journal refuses is a loop too.
            stopped = await self.io.store(lambda: self.run.stopped)
            if stopped:
                raise _blocked(stopped) from refusal
            raise
        alarm = _untold.get(self.run.supervisor, {}).pop(self.run.id, None)
        if reply.alarm or not alarm:
            return reply
        return replace(reply, alarm=alarm, _after=f"\n\n{alarm.advice}")

    async def take_approval(self, call: Call) -> Call:
        """Records that a person approved `call` in the framework, perhaps with other arguments.

        Returns the call as the model made it. An approval that comes too late counts for nothing.
        """
        return await self.io.store(partial(self._take_approval, call))

    async def take_rejections(self, is_rejected: Callable[[Review], bool]) -> None:
        """Closes the reviews of calls that a person rejected in the framework, and it never made."""
        for review in await self.io.store(self.run.reviews):
            if review.status == "open" and "call_id" in review.details and is_rejected(review):
                await self.io.store(partial(self.run.supervisor.reject, review))

    def _take_approval(self, call: Call) -> Call:
        def asked() -> list[Review]:
            return [it for it in self.run.reviews() if it.details.get("call_id") == call.id]

        if not asked():
            self.run.request_approvals([call])
        first = next(iter(asked()), None)
        if first is None:
            return call
        if first.status == "open":
            if first.arguments != call.arguments:
                self.run.supervisor.edit(first, call.arguments)
            else:
                self.run.supervisor.approve(first)
        return replace(call, arguments=first.arguments or {})


@asynccontextmanager
async def holding(
    io: Io, supervisor: Supervisor, id: str, turn: Json | None = None
) -> AsyncIterator[Held]:
    """The run that the user has opened, or else the one called `id`."""
    run, handle = supervisor.current_run, None
    if run is None:
        run = Run(supervisor, id)
        hold = partial(supervisor._handle.make, "hold", id=id, turn=turn)
        run._handle = handle = await io.store(hold, _release)
    try:
        with _scope.within(run._scope()):
            if handle:
                await run._reconcile(io)
            # An agent that works inside a tool has a transcript of its own.
            if turn and run._parent() is None:
                answer, _ = await io.store(partial(run._open_handle().send, "follow", turn))
                if alarm := run._raised(alarm_of(answer)):
                    _untold.setdefault(supervisor, {})[run.id] = alarm
            yield Held(io, run)
    finally:
        if handle:
            await io.store(partial(_release, handle))


async def close(io: Io, supervisor: Supervisor, id: str) -> None:
    """Ends the attempt of a run that was held, if it ever was."""
    await io.store(partial(supervisor._handle.ask, "close", id=id))


def alarm_in(outcome: Reply | BaseException) -> Alarm | None:
    """The alarm that a call raised, however it ended."""
    if isinstance(outcome, Reply | Refused) and outcome.alarm:
        return outcome.alarm
    failure = None if isinstance(outcome, Reply) else failure_of(outcome)
    return failure.reply.alarm if failure else None


def with_notes(error: BaseException, text: str) -> str:
    """What the model is told of a call that raised `error`."""
    failure = failure_of(error)
    return failure.reply._around(text) if failure else text


class Stop:
    """Carries a `stop` from a tool call to the next model call, where the turn can be ended."""

    def __init__(self) -> None:
        self._error: Exception | None = None

    def note(self, outcome: Reply | BaseException) -> None:
        alarm = alarm_in(outcome)
        if alarm and alarm.level == "stop":
            self.fail(_blocked(alarm))

    def fail(self, error: Exception) -> None:
        self._error = error

    def raise_once(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error


def _blocked(alarm: Alarm) -> LoopBlocked:
    error = LoopBlocked(alarm.advice)
    error.code, error.alarm = "loop_blocked", alarm
    return error


def _release(handle: Handle) -> None:
    handle.ask("release")
