"""What a run needs of its supervisor. `Supervisor` adds the settings and the decorator."""

import logging
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Protocol

from leeway import _generated as wire
from leeway._call import Call, Reply
from leeway._control import Control
from leeway._errors import expect
from leeway._io import Io
from leeway._ledgers import Ledgers
from leeway._records import Alarm, Reloaded, RuleMatch, Spend, Trial
from leeway._registry import Registry

Handler = Callable[[Any], Coroutine[Any, Any, Any]]


class Layer(Protocol):
    """A `Middleware`, as a run calls it. `handler` is the rest of the chain."""

    async def _around_tool(self, io: Io, run: Any, handler: Handler, call: Call) -> Reply: ...

    async def _around_model(self, io: Io, run: Any, handler: Handler, body: Any) -> Any: ...

    def _wraps_tool_calls(self) -> bool: ...


class BaseSupervisor(Ledgers, Control):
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

    def try_call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        labels: Mapping[str, str] | None = None,
    ) -> Trial:
        """What the rules and limits would do with this call, in a run with these `labels`.

        Nothing runs, and the store is not used. So each limit is judged as if none were spent.
        """
        trial = self._handle.try_call(call=self._as_made(tool, arguments), labels=labels)
        return Trial(
            verdict=trial["verdict"],
            matches=[RuleMatch(**it) for it in trial["matches"]],
            spends=[Spend(**it) for it in trial["spends"]],
        )

    def key_id(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        labels: Mapping[str, str] | None = None,
    ) -> str:
        """The id of the key that this call has across runs, for `release_key`."""
        return self._handle.key_id(call=self._as_made(tool, arguments), labels=labels)

    def reload(self) -> Reloaded:
        """Take up the rules, limits and roles that its file of settings has now.

        After an error the old ones stay in force. Calls take up a change by themselves too, once it
        is a second old.
        """
        return Reloaded(**self._handle.reload())

    def _as_made(self, tool: str, arguments: Mapping[str, Any] | None) -> wire.GivenCall:
        """A call with its tool's defaults, as `Run.call` would make it."""
        expect(str, tool=tool)
        expect(Mapping, arguments=arguments)
        given = arguments or {}
        stored = self._tools[tool].complete(given)[0] if tool in self._tools else given
        return self._tools.for_rust(Call(tool, stored))

    def _announce(self, alarm: Alarm, run: object) -> None:
        try:
            if self._on_alarm:
                self._on_alarm(alarm, run)
        except Exception:
            # It must not cost the caller the result of a call that has run.
            logging.getLogger("leeway").exception("`on_alarm` failed")
