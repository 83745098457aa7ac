"""The wire's answers, as the records that users read."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, TypeVar

from leeway import _generated as wire
from leeway._records import Alarm, Effect, Quote, Requirement, Review

Record = TypeVar("Record")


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


def alarm_of(answer: Mapping[str, Any] | None) -> Alarm | None:
    if not answer:
        return None
    return Alarm(**{**answer, "evidence": [Quote(**it) for it in answer.get("evidence", ())]})


def review_of(answer: wire.Review) -> Review:
    return dated(
        Review, {**answer, "still_needed": [Requirement(**it) for it in answer["still_needed"]]}
    )


def dated(record: type[Record], answer: Mapping[str, Any]) -> Record:
    """A record whose times, `at` and `…_at`, come as milliseconds."""
    fields = dict(answer)
    for name, value in answer.items():
        if name.rpartition("_")[2] == "at" and value is not None:
            fields[name] = datetime.fromtimestamp(value / 1000, timezone.utc)
    return record(**fields)
