"""What a call has to say besides its result."""

from dataclasses import dataclass

from leeway._call import Reply
from leeway._errors import LoopBlocked, Refused
from leeway._flow import failure_of
from leeway._records import Alarm

TURN_ALARM = "__leeway_turn_alarm__"
"""The attribute under which an exception carries the alarm of its call's turn."""


@dataclass(frozen=True)
class Notes:
    """What the model is told around a result or an error. It is false if there is nothing."""

    alarm: Alarm | None
    before: str = ""
    after: str = ""

    @classmethod
    def on(cls, outcome: Reply | BaseException) -> "Notes":
        """The notes on what `Held.call` returned or raised."""
        if isinstance(outcome, Reply):
            return cls(outcome.alarm, outcome._before, outcome._after)
        failure = failure_of(outcome)
        notes = cls.on(failure.reply) if failure else cls(None)
        if isinstance(outcome, Refused) and outcome.alarm:
            return cls(outcome.alarm, notes.before, notes.after)
        return notes._or_of_turn(vars(outcome).get(TURN_ALARM))

    def around(self, text: str) -> str:
        return f"{self.before}{text}{self.after}"

    def __bool__(self) -> bool:
        return bool(self.before or self.after)

    def _or_of_turn(self, alarm: Alarm | None) -> "Notes":
        if self.alarm or not alarm:
            return self
        return Notes(alarm, self.before, f"{self.after}\n\n{alarm.advice}")


@dataclass
class Stop:
    """Carries a `stop` from a tool call to the next model call, where the turn can be ended."""

    error: Exception | None = None

    def note(self, outcome: Reply | BaseException) -> None:
        """Sets `error` to a `LoopBlocked`, if the call's alarm says to stop."""
        alarm = Notes.on(outcome).alarm
        if alarm and alarm.level == "stop":
            self.error = blocked = LoopBlocked(alarm.advice)
            blocked.code = "loop_blocked"
            blocked.alarm = alarm

    def raise_once(self) -> None:
        if error := self.error:
            self.error = None
            raise error
