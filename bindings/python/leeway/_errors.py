"""Why a call did not run, or something else was not done."""

from typing import Any

from leeway._records import Alarm, Review, review_of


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


_CLASSES: dict[str, type[LeewayError]] = {
    "loop_blocked": LoopBlocked,
    "needs_review": NeedsReview,
    "rejected": Rejected,
    "duplicate": Duplicate,
    "conflict": Conflict,
    "recursive": Refused,
    "call_limit": CallLimitReached,
    "unknown_tool": InvalidCall,
    "invalid_arguments": InvalidCall,
    "run_busy": RunBusy,
    "run_closed": RunClosed,
    "lease_lost": RunClosed,
    "invalid_setting": InvalidSetting,
    "decision": DecisionError,
    "store": StoreError,
    "audit": AuditError,
}


def error_of(fault: dict[str, Any]) -> LeewayError:
    """The exception for an error of the native module."""
    error = _CLASSES.get(fault.pop("family"), LeewayError)(fault.pop("message"))
    if "alarm" in fault:
        fault["alarm"] = Alarm(**fault["alarm"])
    if "review" in fault:
        fault["review"] = review_of(fault["review"])
    vars(error).update(fault)
    return error
