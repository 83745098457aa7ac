"""What anyone with the store can do: look at runs, and decide their reviews."""

import getpass
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from leeway._audit import AuditHead
from leeway._errors import DecisionError
from leeway._records import (
    Approvals,
    Effect,
    Event,
    Review,
    RunInfo,
    effect_of,
    event_of,
    review_of,
    run_info_of,
)
from leeway._values import Json, encode
from leeway._wire import Handle, members

Resolution = Literal["happened", "did_not_happen", "same", "new"]


class Ledgers:
    """Each decision takes `by` and `why`, for the ledger. `by` defaults to the user's login."""

    _handle: Handle

    def runs(
        self, *, limit: int = 100, after: str | None = None, unsettled: bool = False
    ) -> list[RunInfo]:
        """A page of runs, newest first. `unsettled` ones have an open review or unknown outcome."""
        runs = self._handle.ask("runs", limit=limit, after=after, unsettled=unsettled)
        return list(map(run_info_of, runs))

    def history(self, run: str) -> list[Event]:
        """A run's events, oldest first, once their chain is checked."""
        return list(map(event_of, self._handle.ask("history", run=run)))

    def effects(self, run: str) -> list[Effect]:
        """A run's effects, oldest first."""
        return list(map(effect_of, self._handle.ask("effects", run=run)))

    def reviews(self, run: str | None = None) -> list[Review]:
        """The reviews that wait for a person, of one run or of all, oldest first."""
        return list(map(review_of, self._handle.ask("reviews", run=run)))

    def review(self, id: str) -> Review:
        """One review, open or not."""
        return review_of(self._handle.ask("review", id=id))

    def approve(
        self, review: Review | str, *, by: str | None = None, why: str | None = None
    ) -> None:
        """Let the call run, once, as it is."""
        self.decide([review], [{"type": "approve"}], by=by, why=why)

    def edit(
        self,
        review: Review | str,
        arguments: Mapping[str, Any],
        *,
        tool: str | None = None,
        by: str | None = None,
        why: str | None = None,
    ) -> None:
        """Let the call run with these arguments in place of its own, perhaps to another `tool`."""
        action = {"name": tool or self.review(_id(review)).tool, "args": arguments}
        self.decide([review], [{"type": "edit", "edited_action": action}], by=by, why=why)

    def reject(
        self,
        review: Review | str,
        message: str | None = None,
        *,
        by: str | None = None,
        why: str | None = None,
    ) -> None:
        """Refuse the call. The model is told `message`."""
        self.decide([review], [{"type": "reject", "message": message}], by=by, why=why)

    def respond(
        self, review: Review | str, message: str, *, by: str | None = None, why: str | None = None
    ) -> None:
        """Answer in the tool's place."""
        self.decide([review], [{"type": "respond", "message": message}], by=by, why=why)

    def decide(
        self,
        reviews: Approvals | Sequence[Review | str],
        decisions: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        by: str | None = None,
        why: str | None = None,
    ) -> None:
        """Answer approvals with LangChain's `decisions`. If any does not fit, none is taken."""
        response = decisions if isinstance(decisions, Mapping) else {"decisions": decisions}
        ids = reviews.reviews if isinstance(reviews, Approvals) else reviews
        self._decide(ids, members(approvals=encode(response)), by, why)

    def resolve(
        self,
        review: Review | str,
        resolution: Resolution,
        *,
        result: Any = None,
        effect: int | None = None,
        by: str | None = None,
        why: str | None = None,
    ) -> None:
        """Settle an unknown outcome or a diverged call.

        It `happened`, with this `result`, or `did_not_happen`. It is the `same` as `effect`, which
        may be left out if the review shows only one, or it is `new`.
        """
        decision: object = resolution
        if resolution == "happened":
            decision = members(happened=members(result=encode(result)))
        elif resolution == "same":
            decision = {"same": {"effect": effect or self._only_candidate(review)}}
        self._decide([review], members(resolution=decision), by, why)

    def export_audit(
        self,
        run: str,
        path: str | os.PathLike[str],
        *,
        key_file: str | os.PathLike[str] | None = None,
    ) -> AuditHead:
        """Write a run's chain under a signed head. A `key_file` that does not exist is made."""
        return AuditHead._of(self._handle.ask("export", run=run, path=path, key_file=key_file))

    def _only_candidate(self, review: Review | str) -> Any:
        candidates = self.review(_id(review)).details.get("candidates", [])
        if len(candidates) != 1:
            raise DecisionError(
                f"review {_id(review)} shows no single effect, so name the `effect`"
            )
        return candidates[0]["effect"]

    def _decide(
        self, reviews: Sequence[Review | str], decisions: Json, by: str | None, why: str | None
    ) -> None:
        ids, by = list(map(_id, reviews)), by or login()
        self._handle.ask("decide", ids=ids, decisions=decisions, by=by, why=why)


def _id(review: Review | str) -> str:
    return review if isinstance(review, str) else review.id


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name.
        return f"user {os.getuid()}"
