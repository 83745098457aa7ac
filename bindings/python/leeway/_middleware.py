"""Middleware: code around each tool call and model call.

The journal sits inside all of it. However often a handler is called for one request, the call is
one effect.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from leeway import _generated as wire
from leeway._base_supervisor import Handler
from leeway._call import Call, Reply
from leeway._errors import LeewayError, expect
from leeway._flow import failure_of
from leeway._io import ASYNC, BLOCKING, Io, finish
from leeway._supervisor import Run
from leeway._wire import root


@dataclass(frozen=True)
class ToolRequest:
    """A tool call on its way in."""

    run: Run
    call: Call

    def override(
        self, *, tool: str | None = None, arguments: Mapping[str, Any] | None = None
    ) -> ToolRequest:
        """The same request, for another tool or with other arguments."""
        arguments = self.call.arguments if arguments is None else arguments
        return replace(self, call=Call(tool or self.call.tool, arguments, self.call.id))


@dataclass(frozen=True)
class ModelRequest:
    """A model call on its way out."""

    run: Run
    body: Any
    """Whatever was given to `Run.call_model`."""

    def override(self, *, body: Any) -> ModelRequest:
        """The same request, with another body."""
        return replace(self, body=body)


class Middleware:
    """It may change a request, skip the handler, or call it several times.

    Override the sync or the async form of a method, or both: either serves every call.
    """

    def wrap_tool_call(self, request: ToolRequest, handler: Callable[[ToolRequest], Reply]) -> Any:
        """Return the handler's reply, or a result of your own."""
        return handler(request)

    async def awrap_tool_call(
        self, request: ToolRequest, handler: Callable[[ToolRequest], Awaitable[Reply]]
    ) -> Any:
        return await handler(request)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> Any:
        """Return the model's reply."""
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[Any]]
    ) -> Any:
        return await handler(request)

    async def _around_tool(self, io: Io, run: Run, handler: Handler, call: Call) -> Reply:
        result = await self._wrap(io, ToolRequest(run, call), lambda it: handler(it.call))
        return result if isinstance(result, Reply) else Reply(result=result)

    async def _around_model(self, io: Io, run: Run, handler: Handler, body: Any) -> Any:
        return await self._wrap(io, ModelRequest(run, body), lambda it: handler(it.body))

    async def _wrap(self, io: Io, request: ToolRequest | ModelRequest, handler: Handler) -> Any:
        name = "wrap_tool_call" if isinstance(request, ToolRequest) else "wrap_model_call"
        has_sync = self._overrides(name)
        has_async = self._overrides(f"a{name}")
        if has_async and (io is ASYNC or not has_sync):
            return await io.invoke(partial(getattr(self, f"a{name}"), request, handler))
        if has_sync:
            return await io.invoke(partial(getattr(self, name), request, _blocking(io, handler)))
        return await handler(request)

    def _wraps_tool_calls(self) -> bool:
        return self._overrides("wrap_tool_call") or self._overrides("awrap_tool_call")

    def _overrides(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(Middleware, name)


class Retry(Middleware):
    """Tries a failed tool call or model call again, with exponential backoff and jitter.

    A retry passes through the journal like any call, so one whose first try may have worked is
    reconciled, compensated or put to a person. A refusal is never retried. By default there are 2
    retries, after delays that double from 1 second up to 60.
    """

    def __init__(
        self,
        retries: int | None = None,
        *,
        first_delay: float | None = None,
        longest_delay: float | None = None,
        only_if: Callable[[Exception], bool] = lambda _: True,
    ) -> None:
        expect(Callable, only_if=only_if)
        self._only_if = only_if
        self._rule = root.retry(
            retries=retries, first_delay=first_delay, longest_delay=longest_delay
        )

    async def _wrap(self, io: Io, request: ToolRequest | ModelRequest, handler: Handler) -> Any:
        for retried in itertools.count():
            try:
                return await handler(request)
            except Exception as error:
                delay = self._rule.delay(failure=_kind_of(request, error), retried=retried)
                if delay is None or not self._only_if(error):
                    raise
            await io.sleep(delay)


class CallLimit(Middleware):
    """Refuses calls past a number: to any tool, to one `tool`, or to the `model`.

    Each attempt of each run is counted by itself.
    """

    def __init__(self, limit: int, *, tool: str | None = None, model: bool = False) -> None:
        self._handle = root.call_limit(limit=limit, tool=tool, model=model)

    async def _wrap(self, io: Io, request: ToolRequest | ModelRequest, handler: Handler) -> Any:
        tool = request.call.tool if isinstance(request, ToolRequest) else None
        run = request.run._open_handle()
        await io.store(partial(self._handle.admit, run=run, tool=tool))
        return await handler(request)


def _blocking(io: Io, handler: Handler) -> Callable[[Any], Any]:
    if io is BLOCKING:
        return lambda request: finish(handler(request))
    loop = asyncio.get_running_loop()
    return lambda request: asyncio.run_coroutine_threadsafe(handler(request), loop).result()


def _kind_of(request: ToolRequest | ModelRequest, error: Exception) -> wire.FailureKind:
    if isinstance(request, ModelRequest):
        return "final" if isinstance(error, LeewayError) else "model"
    failure = failure_of(error)
    return failure.kind if failure else "final"
