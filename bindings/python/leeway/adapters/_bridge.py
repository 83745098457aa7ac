"""What every adapter does: find the run, show it the turn, and let the framework run the tool."""

import logging
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal
from weakref import WeakKeyDictionary, WeakSet

from leeway import _scope
from leeway._call import Call, CallContext, Reply
from leeway._delivery import Delivery, after_middleware
from leeway._errors import (
    Conflict,
    Duplicate,
    InvalidCall,
    LeewayError,
    LoopBlocked,
    Refused,
    StoreError,
)
from leeway._flow import failure_of
from leeway._io import Io
from leeway._job import Job
from leeway._ledgers import login
from leeway._records import Alarm, Review, alarm_of
from leeway._run import Run
from leeway._supervisor import Supervisor
from leeway._tool import Offer
from leeway._values import Json, encode
from leeway._wire import Handle, members, root

Message = dict[str, Any]

FrameworkJob = Callable[[CallContext, dict[str, Any]], Job | None]
"""Takes the arguments to run with. Gives nothing for a tool that only an edit has named."""

_untold: WeakKeyDictionary[Supervisor, dict[str, Alarm]] = WeakKeyDictionary()
"""By run, what a reply of the model raised by itself. It goes out with the next result."""


_warned: WeakSet[Supervisor] = WeakSet()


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


def turn(
    supervisor: Supervisor, earlier: Iterable[Message], thought: str, calls: Iterable[Call]
) -> Json:
    """A reply of the model, whose calls are about to be made."""
    return members(earlier=list(earlier), thought=thought, calls=supervisor._tools.wire_all(calls))


def new_id(framework: str) -> str:
    return f"{framework}-{uuid.uuid4()}"


@dataclass(frozen=True)
class Held:
    """A run, while an adapter makes calls in it."""

    io: Io
    run: Run
    delivery: Delivery

    async def call(self, call: Call, job: FrameworkJob, *, is_approved: bool = False) -> Reply:
        """`is_approved` says that a person approved `call` in the framework, perhaps with an edit."""
        tools = self.run.supervisor._tools
        call, ignored = tools.split(call)

        def framework_job(_: Call, context: CallContext) -> Job:
            passed = ignored if context.tool == call.tool else {}
            arguments, offer = {**context.arguments, **passed}, tools[context.tool].offer
            if offer and offer.is_remote and context._is_guarded:
                _check(context.tool, arguments, offer)
            found = job(context, arguments)
            context._is_for_a_framework = found is not None
            return found or tools[context.tool].job(context, passed, as_json=True)

        try:
            amend = self._take_approval if is_approved else None
            reply = await self.delivery.supervise(self.run, call, framework_job, amend)
        except BaseException as error:
            # The adapter may tell the model of it, so that it never reaches `holding`.
            self.delivery.give_up(error)
            # Asking for ever for what the journal refuses is a loop too.
            is_repeat = isinstance(error, Duplicate | Conflict)
            if is_repeat and (stopped := await self.io.store(lambda: self.run.stopped)):
                raise _blocked(stopped) from error
            raise
        alarm = _untold.get(self.run.supervisor, {}).pop(self.run.id, None)
        if reply.alarm or not alarm:
            return reply
        return replace(reply, alarm=alarm, _after=f"\n\n{alarm.advice}")

    async def gated(self, calls: Iterable[Call]) -> list[Call]:
        """Those of a turn's calls that need approval, as the middleware will hand them on."""
        asking = await self.io.store(lambda: [it for it in calls if needs_approval(self.run, it)])
        tools = self.run.supervisor._tools
        handed = [await after_middleware(self.io, self.run, tools.split(it)[0]) for it in asking]
        return [call for call in handed if call]

    async def take_rejections(self, is_rejected: Callable[[Review], bool]) -> None:
        """Closes the reviews of calls that a person rejected in the framework, and it never made."""
        # Such a call does not run in any case, and reading goes on while the store is down.
        with suppress(StoreError):
            for review in await self.io.store(self.run.reviews):
                if review.status == "open" and "call_id" in review.details and is_rejected(review):
                    await self.io.store(partial(self.run.supervisor.reject, review))

    def _take_approval(self, call: Call) -> Call:
        wired = self.run.supervisor._tools.wire(call)
        asked = self.run._open_handle().ask("take_approval", call=wired, by=login(), may_edit=True)
        return call if asked is None else replace(call, arguments=asked)


def needs_approval(run: Run, call: Call) -> bool:
    """A call that cannot be judged needs none, and is refused when it is made."""
    try:
        wired = run.supervisor._tools.wire(call)
        return bool(run._open_handle().send("needs_approval", wired)[0])
    except InvalidCall:
        return False


@asynccontextmanager
async def holding(
    io: Io, supervisor: Supervisor, id: str, turn: Json | None = None
) -> AsyncIterator[Held]:
    """The run that the user has opened, or else the one called `id`."""
    run, handle = supervisor._run_in_context(), None
    if run is None:
        _warn_of_a_run_elsewhere(supervisor)
        run = Run(supervisor, id)
        hold = partial(supervisor._handle.make, "hold", id=id, turn=turn)
        run._handle = handle = await io.store(hold, _release)
    with Delivery(io) as delivery:
        async with _releasing(io, run, handle):
            with _scope.within(run._scope()):
                if handle:
                    await run._reconcile(io)
                # An agent that works inside a tool has a transcript of its own.
                if turn and run._parent() is None:
                    answer, _ = await io.store(partial(run._open_handle().send, "follow", turn))
                    if alarm := run._raised(alarm_of(answer)):
                        _untold.setdefault(supervisor, {})[run.id] = alarm
                yield Held(io, run, delivery)


@asynccontextmanager
async def _releasing(io: Io, run: Run, handle: Handle | None) -> AsyncIterator[None]:
    try:
        yield
    finally:
        if handle:
            try:
                # Once the run rests, a person is asked about whatever is still unknown.
                with suppress(LeewayError), _scope.within(run._scope()):
                    await run._reconcile(io)
            finally:
                await io.store(partial(_release, handle))


async def close(io: Io, supervisor: Supervisor, id: str) -> None:
    """Ends the attempt of a run that was held, if it ever was. All that matters is stored already."""
    with suppress(StoreError):
        await io.store(partial(supervisor._handle.ask, "close", id=id))


def _warn_of_a_run_elsewhere(supervisor: Supervisor) -> None:
    other = supervisor.current_run
    if other and supervisor not in _warned:
        _warned.add(supervisor)
        logging.getLogger("leeway").warning(
            "an agent has a run of its own, and not %r, which another thread has open;"
            " if it belongs there, start it through `run.bind`",
            other.id,
        )


def _check(tool: str, arguments: dict[str, Any], offer: Offer) -> None:
    fault = root.ask("check_arguments", schema=encode(offer.schema), arguments=encode(arguments))
    if fault:
        raise InvalidCall(f"`{tool}` was not run: {fault}")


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
