"""What anyone with the store can do: look at runs, and decide their reviews."""

import getpass
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from leeway import _generated as wire
from leeway._answers import Approvals, dated
from leeway._errors import expect
from leeway._records import AuditHead, Effect, Event, Review, RunInfo
from leeway._tracing import tracer
from leeway._wire import exact, root

Resolution = Literal["happened", "did_not_happen", "same", "new"]


class Ledgers:
    """Each decision takes `by` and `why`, for the ledger. `by` defaults to the user's login."""

    _handle: wire.SupervisorHandle

    def runs(
        self, *, limit: int = 100, after: str | None = None, unsettled: bool = False
    ) -> list[RunInfo]:
        """A page of runs, newest first. `unsettled` ones have an open review or unknown outcome."""
        runs = self._handle.runs(limit=limit, after=after, unsettled=unsettled)
        return [dated(RunInfo, it) for it in runs]

    def history(self, run: str) -> list[Event]:
        """A run's events, oldest first, once their chain is checked."""
        return [dated(Event, it) for it in self._handle.history(run=run)]

    def effects(self, run: str) -> list[Effect]:
        """A run's effects, oldest first."""
        return [Effect(**it) for it in self._handle.effects(run=run)]

    def reviews(self, run: str | None = None) -> list[Review]:
        """The reviews that wait for a person, of one run or of all, oldest first."""
        return [dated(Review, it) for it in self._handle.reviews(run=run)]

    def review(self, id: str) -> Review:
        """One review, open or not."""
        return dated(Review, self._handle.review(id=id))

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
        expect(Mapping, arguments=arguments)
        expect(str, tool=tool)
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
        expect(Iterable, reviews=ids)
        named = list(map(_id, ids))
        self._handle.decide(
            reviews=named, response=exact("decisions", response), by=_name(by), why=why
        )
        self._trace_reviews(named)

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
        self._handle.resolve(
            review=_id(review),
            resolution=resolution,
            result=exact("result", result),
            effect=effect or None,
            by=_name(by),
            why=why,
        )
        self._trace_reviews([_id(review)])

    def export_audit(
        self,
        run: str,
        path: str | os.PathLike[str],
        *,
        key_file: str | os.PathLike[str] | None = None,
    ) -> AuditHead:
        """Write a run's chain under a signed head. A `key_file` that does not exist is made."""
        return AuditHead(**self._handle.export(run=run, path=path, key_file=key_file))

    def _trace_reviews(self, ids: Sequence[str]) -> None:
        if ids and (traced := tracer()):
            traced.reviews(self._handle, ids)


def verify_audit(path: str | os.PathLike[str], *, public_key: str | None = None) -> AuditHead:
    """Check an export. `AuditError` names the first broken link.

    With no `public_key` any signer is accepted, so whoever rewrote the file can have signed it too.
    """
    return AuditHead(**root.verify(path=path, public_key=public_key))


def _id(review: Review | str) -> str:
    if isinstance(review, Review):
        return review.id
    expect(str, review=review)
    return review


def _name(by: str | None) -> str:
    return login() if by is None or by == "" else by


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name.
        return f"user {os.getuid()}"
