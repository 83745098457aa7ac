"""What Leeway reports: alarms, effects, reviews and runs."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Literal

EffectKind = Literal["read_only", "idempotent", "compensatable", "irreversible", "read_then_write"]
Level = Literal["nudge", "block", "stop"]


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """A finding about a run."""

    kind: str
    """The sign that raised it, such as `identical_call`."""
    level: Level
    why: str
    """The evidence, in words."""
    advice: str
    """What the model is told."""
    message: int
    """The position of the message, or the number of the step, at which it was raised."""
    began: int
    """Where the loop began. The alarms of one loop share it."""
    tool: str | None
    """The repeating tool, if there is one."""
    ongoing: bool = field(default=False, compare=False)
    """Whether the run has had this loop's alarm at this level before, and so reports it no more."""


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A journalled call."""

    id: int
    tool: str
    arguments: dict[str, Any]
    state: str
    """`running`, `done`, `not_applied`, `failed`, `unknown`, `compensating` or `compensated`."""
    result: Any
    idempotency_key: str
    call_id: str | None


@dataclass(frozen=True, kw_only=True)
class Review:
    """A question for a person."""

    id: str
    run: str
    kind: str
    """`approval`, `unknown_outcome`, `diverged` or `drift`."""
    message: str
    """The question, in words."""
    tool: str | None
    arguments: dict[str, Any] | None
    details: dict[str, Any]
    """All that its kind records, such as `allowed_decisions` or `candidates`."""
    status: str
    """`open`, `decided`, `withdrawn` or `expired`."""
    opened_at: datetime
    decided_at: datetime | None
    decided_by: str | None


@dataclass(frozen=True, kw_only=True)
class Event:
    """One entry of a run's ledger."""

    at: datetime
    kind: str
    """Such as `effect_started` or `review_decided`."""
    details: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """A run at a glance."""

    id: str
    state: str
    """`running`, `detached`, `interrupted` or `closed`."""
    goal: str | None
    started_at: datetime
    updated_at: datetime
    attempts: int
    calls: int
    effects: int
    alarms: int
    open_reviews: int


@dataclass(frozen=True, kw_only=True)
class Rollback:
    """What a rollback did."""

    undone: list[int]
    """The ids of the effects that it undid, in that order."""
    standing: list[Effect]
    """The effects that stand, or may, since their tools cannot be undone."""


@dataclass(frozen=True, kw_only=True)
class Approvals:
    """The calls of one turn that wait for a person. It is false if there are none."""

    reviews: list[str]
    """The id of each call's review, for `Supervisor.decide`."""
    request: dict[str, Any]
    """LangChain's `action_requests` and `review_configs`, in the same order."""

    def __bool__(self) -> bool:
        return bool(self.reviews)


def variant(tagged: str | dict[str, Any]) -> tuple[str, Any]:
    """The name and the content of a Rust enum's value."""
    return (tagged, {}) if isinstance(tagged, str) else next(iter(tagged.items()))


def alarm_of(wire: dict[str, Any] | None) -> Alarm | None:
    return Alarm(**wire) if wire else None


def effect_of(wire: dict[str, Any]) -> Effect:
    intent = wire["intent"]
    return Effect(
        id=intent["effect"],
        tool=intent["tool"],
        arguments=intent["arguments"],
        state=variant(wire["state"])[0],
        result=wire["result"],
        idempotency_key=intent["idempotency_key"],
        call_id=intent.get("call_id"),
    )


def review_of(wire: dict[str, Any]) -> Review:
    review = wire["review"]
    kind, details = variant(review["question"])
    status, decided = variant(review["status"])
    return Review(
        id=review["id"],
        run=wire["run"],
        kind=kind,
        message=wire["message"],
        tool=wire["tool"],
        arguments=wire["arguments"],
        details=details,
        status=status,
        opened_at=_time(review["opened_at"]),
        decided_at=_time(decided["at"]) if decided else None,
        decided_by=decided["ruling"]["by"] if decided else None,
    )


def event_of(wire: dict[str, Any]) -> Event:
    kind, details = variant(wire["event"])
    return Event(at=_time(wire["at"]), kind=kind, details=details)


def run_info_of(wire: list[Any]) -> RunInfo:
    run, state, summary = wire
    shared = ("goal", "attempts", "calls", "effects", "alarms", "open_reviews")
    return RunInfo(
        id=run,
        state=state,
        started_at=_time(summary["started_at"]),
        updated_at=_time(summary["updated_at"]),
        **{name: summary[name] for name in shared},
    )


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc)
