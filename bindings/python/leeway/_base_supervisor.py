"""What a run needs of its supervisor. `Supervisor` adds the settings and the decorator."""

import logging
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol

from leeway import _generated as wire
from leeway._call import Call, Reply
from leeway._io import Io
from leeway._ledgers import Ledgers
from leeway._records import Alarm
from leeway._registry import Registry

Handler = Callable[[Any], Coroutine[Any, Any, Any]]


class Layer(Protocol):
    """A `Middleware`, as a run calls it. `handler` is the rest of the chain."""

    async def _around_tool(self, io: Io, run: Any, handler: Handler, call: Call) -> Reply: ...

    async def _around_model(self, io: Io, run: Any, handler: Handler, body: Any) -> Any: ...

    def _wraps_tool_calls(self) -> bool: ...


class BaseSupervisor(Ledgers):
    def __init__(
        self,
        handle: wire.SupervisorHandle,
        middleware: Sequence[Layer] = (),
        on_alarm: Callable[[Alarm, Any], object] | None = None,
    ) -> None:
        self._handle = handle
        self._middleware = tuple(middleware)
        self._on_alarm = on_alarm
        self._tools = Registry(handle)

    def _tell(self, alarm: Alarm, run: object) -> None:
        try:
            if self._on_alarm:
                self._on_alarm(alarm, run)
        except Exception:
            # It must not cost the caller the result of a call that has run.
            logging.getLogger("leeway").exception("`on_alarm` failed")
