"""One coroutine for a framework's sync and async hooks."""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from leeway._io import ASYNC, BLOCKING, Io, finish

T = TypeVar("T")

# Not a flag, since a sync tool may start an event loop, which inherits its context.
_blocked_task = ContextVar[object]("leeway_blocked_task", default=None)


def run_sync(flow: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that awaits only the kit, on this thread and with no event loop."""
    token = _blocked_task.set(_current_task())
    try:
        return finish(flow)
    finally:
        _blocked_task.reset(token)


async def invoke(function: Callable[[], Any]) -> Any:
    """Calls a function, sync or async. On an event loop, a sync one gets a thread."""
    return await current_io().invoke(function)


def current_io() -> Io:
    return BLOCKING if _current_task() in (None, _blocked_task.get()) else ASYNC


def _current_task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None
