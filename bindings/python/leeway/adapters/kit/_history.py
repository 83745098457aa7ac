"""A conversation's calls and results, to learn which calls wait and how to carry on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from leeway import _generated as wire
from leeway._call import Call, wire_call
from leeway._errors import InvalidCall
from leeway._values import as_text

_OPENING = 512
"""How much of a result tells whether it only stands in for one."""


@dataclass(frozen=True)
class Result:
    """What the framework has recorded as a call's result."""

    call_id: str
    text: str


Entry: TypeAlias = Call | Result | str
"""A call of the model, its result, or the text of a message in the user's role."""


@dataclass(frozen=True)
class Resumption:
    """What to add to a conversation, in this order, before its agent runs again."""

    stand_ins: dict[str, str]
    """By id, results for calls that the framework has stopped at. With none, it makes those calls."""
    note: str | None
    """News of calls that the conversation has gone past, as a message in the user's role."""
    calls: list[Call]
    """Such calls to make again, as a reply of the model."""

    def report(self, results: Iterable[str]) -> str:
        """The note with each call's result, for a framework that can be given only a message."""
        made = (
            f"`{call.tool}` with {as_text(call.arguments)} gave: {result}"
            for call, result in zip(self.calls, results, strict=True)
        )
        return "\n\n".join([self.note or "", *made])


def lacks_a_result(history: Sequence[Entry]) -> bool:
    bare: set[str | None] = set()
    for entry in history:
        if isinstance(entry, Call):
            if entry.id in bare:
                return True
            bare.add(entry.id)
        elif isinstance(entry, Result):
            bare.discard(entry.call_id)
    return bool(bare)


def wire_entry(entry: Entry) -> wire.GivenHistoryEntry:
    if isinstance(entry, str):
        return {"message": entry}
    if isinstance(entry, Result):
        return {"result": {"call_id": entry.call_id, "text": entry.text[:_OPENING]}}
    try:
        return {"call": wire_call(entry)}
    except InvalidCall:
        # It was never made, and needs a result all the same.
        return {"call": wire_call(Call(entry.tool, {}, entry.id))}
