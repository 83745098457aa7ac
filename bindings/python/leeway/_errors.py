"""Why a call did not run, or something else was not done."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from leeway import _generated as wire
from leeway._answers import alarm_of, dated, review_of
from leeway._records import Alarm, Order, Review


class LeewayError(Exception):
    """The base of Leeway's errors. The message is fit to give to the model."""

    code = "error"
    """A name for the cause that is the same in every language and version."""


class Refused(LeewayError):
    """The call did not run, and the agent can carry on some other way."""

    alarm: Alarm | None = None
    """The alarm that the call raised, if it did."""


class LoopBlocked(Refused):
    """The call would only go on with a loop."""

    alarm: Alarm


class NeedsReview(Refused):
    """A person must answer first. Make the call again once they have."""

    review: Review


class Rejected(Refused):
    """A person refused the call."""


class Duplicate(Refused):
    """The same irreversible call was already made, and no person has spoken since."""

    result: Any
    """What the first call returned."""


class Conflict(Refused):
    """The call's key names a recorded effect, and its other arguments differ."""

    recorded: dict[str, Any]
    """That effect's arguments."""


class KeyHeld(Refused):
    """Another run has the call's key, and there is no result to give."""

    key: str
    """Its id, for `Supervisor.release_key`."""
    is_done: bool
    """Whether the operation was done, in a run that is erased. If not, its outcome is yet to come."""


class Denied(Refused):
    """A rule denies the call, or it would pass a limit."""

    rule: str
    """The name of the rule or the limit."""


class Paused(Refused):
    """A person has paused the run. Make the call again once they resume it."""

    order: Order


class Stopped(Refused):
    """A person has stopped the run, so the agent should end its work."""

    order: Order


class CallLimitReached(Refused):
    """A `CallLimit` is used up."""


class InvalidCall(Refused, ValueError):
    """The call names no tool, or its arguments cannot be journalled."""

    code = "invalid_arguments"


class RunBusy(LeewayError):
    """Another worker has the run."""


class RunClosed(LeewayError):
    """No run is open here: none was, it was closed, or another worker has taken it over."""

    code = "run_closed"


class RunErased(LeewayError):
    """The run was erased, so its id cannot be used again."""


class InvalidSetting(LeewayError, ValueError):
    """A setting, a declaration or an id is wrong."""

    code = "invalid_setting"


class DecisionError(LeewayError):
    """A decision does not fit its review, or somebody else was first. Nothing changed."""


class StoreError(LeewayError):
    """The store failed. No write runs until it works again."""


class AuditError(LeewayError):
    """An audit export is broken. The message names the first fault."""


class ToolTimeout(LeewayError, TimeoutError):
    """A tool overran its timeout, so its outcome is unknown."""

    code = "tool_failed"


class NotApplied(Exception):
    """Raise this from a tool that is sure it changed nothing. The call may then be made again."""


def error_of(fault: wire.Fault) -> LeewayError:
    """The exception for an error of the native module."""
    error: LeewayError = globals()[fault["class"]](fault["message"])
    details = vars(error)
    details.update((name, it) for name, it in fault.items() if name not in ("class", "message"))
    if alarm := fault.get("alarm"):
        details["alarm"] = alarm_of(alarm)
    if review := fault.get("review"):
        details["review"] = review_of(review)
    if order := fault.get("order"):
        details["order"] = dated(Order, order)
    return error


_KINDS: dict[object, str] = {
    Callable: "a function",
    Hashable: "a string",
    Iterable: "a list",
    Mapping: "a mapping",
    Real: "a number",
    Integral: "a whole number",
    str: "a string",
}


def expect(kind: Any, /, **arguments: object) -> None:
    """For an argument that Rust never sees as it was given. `None` is one that was left out."""
    for name, value in arguments.items():
        if value is not None and not isinstance(value, kind):
            raise InvalidSetting(
                f"`{name}` must be {_KINDS.get(kind) or f'of type {kind.__name__}'}"
            )
