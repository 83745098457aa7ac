"""A call, what its tool is told, and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from leeway import _generated as wire
from leeway._errors import InvalidCall
from leeway._records import Alarm
from leeway._values import as_text, encode_arguments


@dataclass(frozen=True)
class Call:
    """An agent's request to run a tool."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    id: str | None = None
    """The id that the model gave it. With the same id and arguments, it is the same effect."""


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A call's result, with what the model is to be told beside it."""

    result: Any
    source: str = "middleware"
    """`tool`, `replayed`, `person`, `emulated` or `middleware`."""
    alarm: Alarm | None = None
    edited: Call | None = None
    """What ran instead, if a person edited the call."""
    messages: Sequence[str] = ()
    """What people have told the agent since its last result."""
    first_run: str | None = None
    """The run that had made the call, if this is the result that another run got."""
    _before: str = field(default="", repr=False)
    _after: str = field(default="", repr=False)

    @property
    def text(self) -> str:
        """The result and its notes, as the model should read them."""
        return self._around(as_text(self.result))

    def _around(self, text: str) -> str:
        return f"{self._before}{text}{self._after}"


@dataclass(kw_only=True, eq=False)
class RunningCall:
    """A call that is being carried out. Users see it as a `CallContext`, whose run has its type."""

    run: object
    tool: str
    arguments: dict[str, Any]
    """As JSON values. They are a person's after an edit, and the recorded ones in recovery."""
    idempotency_key: str | None
    """The same each time that this effect is tried, to pass on. A read-only call has none."""
    result: Any
    """For a `compensate` hook, what the tool returned, if it is known to have returned."""
    _permit: wire.PermitHandle = field(repr=False)
    _is_guarded: bool = field(repr=False)
    """Whether a call that gives no result to store leaves a doubt."""
    _is_for_a_framework: bool = field(default=False, repr=False)
    """A framework is yet to call the decorated function, which must then simply run."""
    _raised: BaseException | None = field(default=None, repr=False)
    """What that function raised, in case the framework turns it into a result."""


running_call: ContextVar[RunningCall | None] = ContextVar("leeway_call", default=None)


def wire_call(
    call: Call, received: Callable[[Mapping[str, Any]], wire.GivenConverted | None] | None = None
) -> wire.GivenCall:
    if not isinstance(call.arguments, Mapping):
        raise InvalidCall(f"`{call.tool}` was not run: its arguments must be a JSON object")
    try:
        arguments = encode_arguments(call.arguments)
    except ValueError as error:
        why = f"an argument is not JSON, and the tool does not `ignore` it: {error}"
        raise InvalidCall(f"`{call.tool}` was not run: {why}") from error
    values = received(call.arguments) if received else None
    return {"tool": call.tool, "arguments": arguments, "id": call.id, "received": values}
