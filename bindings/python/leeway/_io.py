"""The two ways to wait, so that each flow is written once, as a coroutine.

With `BLOCKING` such a coroutine never suspends, and `finish` runs it with no event loop. With
`ASYNC`, all that blocks goes to a thread.
"""

import asyncio
import contextvars
import functools
import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

# Calls that wait for one sync share it, so this is far above the number of cores.
_STORE_THREADS = 64


class Overran(Exception):
    """The user's code is past its timeout."""


Threads = list[Future[Any]]
"""Where `invoke` puts the thread that it starts, which runs on if its caller stops waiting."""


class Io(Protocol):
    async def store(self, request: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
        """Make a request to Rust. `undo` gets its answer if the caller was cancelled meanwhile."""

    async def invoke(
        self,
        function: Callable[[], Any],
        timeout: float | None = None,
        threads: Threads | None = None,
    ) -> Any:
        """Run the user's code, whether it is sync or async."""

    async def sleep(self, seconds: float) -> None: ...


class _Blocking:
    async def store(self, request: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
        return request()

    async def invoke(
        self,
        function: Callable[[], Any],
        timeout: float | None = None,
        threads: Threads | None = None,
    ) -> Any:
        if timeout is None:
            return call_now(function)
        future = in_thread(functools.partial(call_now, function), threads)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        if not done.wait(timeout):
            raise Overran
        return future.result()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251 (no event loop runs this)


class _Async:
    async def store(self, request: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
        pool = _store_pool(os.getpid())
        future = pool.submit(contextvars.copy_context().run, request)
        answer = asyncio.wrap_future(future)
        try:
            return await asyncio.shield(answer)
        except asyncio.CancelledError:
            # Nobody is left to hear of a refusal, and asyncio would log that as an oversight.
            answer.add_done_callback(lambda it: it.cancelled() or it.exception())
            if undo:
                future.add_done_callback(
                    lambda it: it.exception() or pool.submit(undo, it.result())
                )
            raise

    async def invoke(
        self,
        function: Callable[[], Any],
        timeout: float | None = None,
        threads: Threads | None = None,
    ) -> Any:
        running = _awaited(function, None if is_async(function) else in_thread(function, threads))
        if timeout is None:
            return await running
        # Not `wait_for`, whose error could be taken for the tool's own.
        task = asyncio.ensure_future(running)
        try:
            if not (await asyncio.wait([task], timeout=timeout))[0]:
                raise Overran
            return task.result()
        finally:
            task.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


BLOCKING: Io = _Blocking()
ASYNC: Io = _Async()


def finish(flow: Coroutine[Any, Any, T]) -> T:
    """Run a flow that was given `BLOCKING`."""
    try:
        flow.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    flow.close()
    raise RuntimeError("sync code awaited something that needs an event loop")


def call_now(function: Callable[[], Any]) -> Any:
    """Call the user's code from sync code, and wait for it even if it is async."""
    result = function()
    if not inspect.isawaitable(result):
        return result
    # This thread may be running an event loop already.
    return in_thread(lambda: asyncio.run(_as_coroutine(result))).result()


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling `function` gives a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


async def poll(
    io: Io, is_over: Callable[[], bool], timeout: float, shortest_pause: float = 0.002
) -> bool:
    """Ask `is_over` until it says so, and return whether that was within `timeout`."""
    started = asked_at = time.monotonic()
    while not await io.store(is_over):
        now = time.monotonic()
        waited = now - started
        if waited >= timeout:
            return False
        # A slow question gets as long a rest, so that waiting never keeps a store busy.
        pause = max(min(waited / 8, 0.5), shortest_pause, now - asked_at)
        await io.sleep(min(pause, timeout - waited))
        asked_at = time.monotonic()
    return True


async def _awaited(function: Callable[[], Any], started: "Future[Any] | None") -> Any:
    result = function() if started is None else await asyncio.wrap_future(started)
    return await result if inspect.isawaitable(result) else result


async def _as_coroutine(awaitable: Awaitable[T]) -> T:
    return await awaitable


def in_thread(function: Callable[[], T], threads: Threads | None = None) -> "Future[T]":
    """A daemon thread and not a pool: code that hangs must hold up neither others nor the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    if threads is not None:
        threads.append(future)

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 (it is raised again in the caller)
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


@functools.cache
def _store_pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_STORE_THREADS, "leeway")
