"""Spans in the program's own OpenTelemetry trace. Rust says what each holds.

OpenTelemetry is never imported here: a program that has not imported it has no provider.
"""

from __future__ import annotations

import functools
import logging
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from leeway import _generated as wire
from leeway._call import Call, Reply
from leeway._errors import LeewayError
from leeway._wire import root

_NAMING_A_CALL = ("hook_event_name", "session_id", "tool_name", "tool_use_id")


class Tracer:
    """The program's provider. A failure of that costs a span, and never a call or its result."""

    def __init__(self, api: Any, provider: Any) -> None:
        self._api = api
        self._tracer = provider.get_tracer("leeway")

    async def around(
        self, run: str, call: Call, work: Callable[[wire.SpanHandle | None], Awaitable[Reply]]
    ) -> Reply:
        """Does `work` inside the span of `call`."""
        span = None
        with _logging_failure():
            call_id = None if call.id is None else str(call.id)
            handle = root.span(run=run, tool=str(call.tool), call_id=call_id)
            span = self._start(handle.start())
        if span is None:
            return await work(None)
        try:
            # An exception's message may quote the arguments.
            with self._api.use_span(span, record_exception=False, set_status_on_exception=False):
                reply = await work(handle if span.is_recording() else None)
        except BaseException as error:
            self._end(span, handle, _ending_of(error))
            raise
        self._end(span, handle, {"result": reply.source})
        return reply

    def claude_hook(self, payload: Mapping[str, Any], output: Mapping[str, Any]) -> None:
        """Adds the span of a call that ends with this event of Claude Code's, if one does."""
        with _logging_failure():
            event: Any = {name: payload.get(name) for name in _NAMING_A_CALL}
            decision = output.get("hookSpecificOutput", {}).get("permissionDecision")
            if record := root.hook_span(event=event, decision=decision):
                began = _ago((payload.get("duration_ms") or 0) / 1000)
                self._close(self._start(record, start_time=began), record)

    def reviews(self, supervisor: wire.SupervisorHandle, ids: Iterable[str]) -> None:
        """Adds a span for each review that was just opened or answered. It uses the store."""
        with _logging_failure():
            for id in ids:
                self._start(supervisor.review_span(id=id)).end()

    def _start(self, record: wire.Span, **options: object) -> Any:
        return self._tracer.start_span(record["name"], attributes=record["attributes"], **options)

    def _end(self, span: Any, handle: wire.SpanHandle, ending: wire.GivenCallEnding) -> None:
        with _logging_failure():
            ended = handle.end(ending=ending)
            inside = self._api.set_span_in_context(span)
            for review in ended["reviews"]:
                child = self._start(
                    review, context=inside, start_time=_ago(review["began_secs_ago"])
                )
                child.end(_ago(review["ended_secs_ago"]))
            self._close(span, ended["call"])

    def _close(self, span: Any, record: wire.Span) -> None:
        span.set_attributes(record["attributes"])
        if record["is_error"]:
            span.set_status(self._api.StatusCode.ERROR)
        span.end()


def tracer() -> Tracer | None:
    """None unless the program has set a tracer provider."""
    api = sys.modules.get("opentelemetry.trace")
    if api is None:
        return None
    try:
        provider = api.get_tracer_provider()
        is_unset = isinstance(provider, (api.ProxyTracerProvider, api.NoOpTracerProvider))
        return None if is_unset else _tracer_of(api, provider)
    except Exception:
        logging.getLogger("leeway").exception("the tracer provider cannot be used")
        return None


_tracer_of = functools.lru_cache(1)(Tracer)


def _ending_of(error: BaseException) -> wire.GivenCallEnding:
    if not isinstance(error, Exception):
        return "cancelled"
    classes = [kind.__name__ for kind in type(error).__mro__]
    code = error.code if isinstance(error, LeewayError) else None
    return {"error": {"classes": classes, "code": code}}


def _ago(seconds: float) -> int:
    return time.time_ns() - int(seconds * 1e9)


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except Exception:
        logging.getLogger("leeway").exception("a span could not be recorded")
