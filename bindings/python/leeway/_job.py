"""The code that carries out a permit, and how its end is put into the journal's terms."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from leeway import _generated as wire
from leeway._call import RunningCall
from leeway._errors import LeewayError, NotApplied, ToolTimeout
from leeway._io import Threads
from leeway._secrets import encode_result
from leeway._values import Json, encode_or_describe

_MOST_CAUSES = 32

_clock = itertools.count(1)
"""Orders the starts of jobs, and the errors that leave calls."""


Outcome = Literal["done", "not_applied", "failed", "cut_off", "abandoned"]


class Ending(NamedTuple):
    """How a tool ended: `done` with its result, or another outcome with the reason."""

    outcome: Outcome
    content: object


def done(result: object) -> Ending:
    return Ending("done", result)


@dataclass(frozen=True)
class Job:
    function: Callable[[], Any]
    read: Callable[[Any], Ending] = done
    """Tells how it ended from what it returned."""
    explain: Callable[[BaseException], BaseException] = lambda error: error
    """Finds the tool's own exception behind a framework's, or `NotApplied` if it never started."""


def note_leaving_a_call(error: BaseException) -> None:
    """The error speaks of that call from now on, and not of any tool that it goes on through."""
    vars(error)["__leeway_left_at__"] = next(_clock)


@dataclass
class Judge:
    """Says how one job ended."""

    context: RunningCall
    is_hook: bool
    job: Job | None = None
    not_applied: tuple[type[BaseException], ...] = ()
    threads: Threads = field(default_factory=list)
    _started_at: int = field(default_factory=_clock.__next__)

    def of_result(self, value: object) -> wire.GivenEnding:
        assert self.job is not None
        if self.context._raised is not None:
            return self.of_error(self.context._raised)
        try:
            outcome, content = self.job.read(value)
            return {"outcome": outcome, "content": self._encoded(content)}
        except ValueError as error:
            return {"outcome": "cut_off", "content": f"its result cannot be stored: {error}"}

    def of_error(self, error: BaseException) -> wire.GivenEnding:
        why = f"{type(error).__name__}: {error}"
        # Whatever a cancellation, an exit or Ctrl-C cuts short may go on elsewhere.
        if self.job and (isinstance(error, ToolTimeout) or not isinstance(error, Exception)):
            return {"outcome": "abandoned", "content": why}
        # That a hook changed nothing says nothing of the effect.
        if not self.is_hook and self._changed_nothing(self.context._raised or error):
            return {"outcome": "not_applied", "content": why}
        kinds = (kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__)
        return {"outcome": "failed", "content": why, "causes": list(dict.fromkeys(kinds))}

    def finish(self, ending: wire.GivenEnding, error: BaseException | None = None) -> wire.Finished:
        """If it ends in an `error` that is not the job's own, a thread's result is kept as evidence."""
        try:
            return self.context._permit.finish(ending=ending)
        finally:
            for thread in self.threads if error else ():
                if not (thread.done() and thread.exception() is error):
                    thread.add_done_callback(self._report_late)

    def _encoded(self, content: object) -> Json:
        try:
            return encode_result(content)
        except ValueError:
            if self.context._is_guarded:
                raise
            return encode_or_describe(content)

    def _changed_nothing(self, error: BaseException) -> bool:
        if self.job is None:
            return True
        explained = self.job.explain(error)
        # A framework runs an interrupted tool again from its start, which only an undeclared one may.
        if self._is_from_another_call(explained) or (
            self.context._is_guarded and self._is_from_another_call(error)
        ):
            return False
        return isinstance(explained, (NotApplied, *self.not_applied))

    def _is_from_another_call(self, error: BaseException) -> bool:
        return bool(vars(error).get("__leeway_left_at__", 0) > self._started_at)

    def _report_late(self, late: Future[Any]) -> None:
        error = late.exception()
        with suppress(LeewayError):
            self.finish(self.of_error(error) if error else self.of_result(late.result()))


def _causes(error: BaseException) -> Iterator[BaseException]:
    """`error`, and those that it wraps."""
    found = [error]
    for cause in itertools.islice(found, _MOST_CAUSES):
        yield cause
        grouped = getattr(cause, "exceptions", ())
        wrapped = [
            cause.__cause__ or cause.__context__,
            *cause.args,
            *(grouped if isinstance(grouped, tuple) else ()),
        ]
        found.extend(it for it in wrapped if isinstance(it, BaseException))
