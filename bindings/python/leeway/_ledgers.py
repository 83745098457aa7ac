"""What anyone with the store can do: look at runs, and decide their reviews."""

import getpass
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

from leeway import _generated as wire
from leeway._answers import Approvals, dated, review_of
from leeway._errors import InvalidSetting, error_of, expect
from leeway._io import ASYNC, BLOCKING, Io, finish, poll
from leeway._records import AuditHead, Channel, Effect, Event, Review, RunInfo
from leeway._tracing import tracer
from leeway._wire import exact, root

Resolution = Literal["happened", "did_not_happen", "same", "new"]

_log = logging.getLogger("leeway")

_SECS_BETWEEN_LOOKS = 0.05
"""At least, since a look for decisions may read many runs."""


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
        return [review_of(it) for it in self._handle.reviews(run=run)]

    def review(self, id: str) -> Review:
        """One review, open or not."""
        return review_of(self._handle.review(id=id))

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
        channel: Channel | None = None,
    ) -> None:
        """Answer approvals with LangChain's `decisions`. If any does not fit, none is taken.

        `channel` marks an answer whose giver has not signed in, and which so meets no role.
        """
        response = decisions if isinstance(decisions, Mapping) else {"decisions": decisions}
        named = _ids(reviews)
        self._handle.decide(
            reviews=named,
            response=exact("decisions", response),
            by=name_or_login(by),
            why=why,
            channel=channel,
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
        channel: Channel | None = None,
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
            by=name_or_login(by),
            why=why,
            channel=channel,
        )
        self._trace_reviews([_id(review)])

    def wait_for_decisions(
        self,
        reviews: Approvals | Sequence[Review | str] | None = None,
        *,
        run: str | None = None,
        timeout: float | None = None,
    ) -> list[Review]:
        """Wait until there is reason to resume an agent, and return the reviews that give it.

        With `reviews`, that is when none of them is open. Otherwise it is when a review of `run`,
        or of any run, was decided or has expired, and its agent has yet to act on that. After
        `timeout` seconds it returns those that there are, which may be none. It outlasts an outage
        of the store, unless its time runs out meanwhile.
        """
        return finish(self._decisions(BLOCKING, reviews, run, timeout))

    async def await_decisions(
        self,
        reviews: Approvals | Sequence[Review | str] | None = None,
        *,
        run: str | None = None,
        timeout: float | None = None,
    ) -> list[Review]:
        """The async twin of `wait_for_decisions`. Cancelling it loses no decision."""
        return await self._decisions(ASYNC, reviews, run, timeout)

    def unmade_calls(self) -> list[Review]:
        """The reviews of calls that were approved, and that no agent has come back to make."""
        return [review_of(it) for it in self._handle.unmade_calls()]

    def dismiss(
        self, review: Review | str, *, by: str | None = None, why: str | None = None
    ) -> None:
        """Give up on an answer that the agent will never come for. An approval then no longer holds."""
        self._handle.dismiss(review=_id(review), by=name_or_login(by), why=why)

    def export_audit(
        self,
        run: str,
        path: str | os.PathLike[str],
        *,
        key_file: str | os.PathLike[str] | None = None,
    ) -> AuditHead:
        """Write a run's chain under a signed head. A `key_file` that does not exist is made."""
        return AuditHead(**self._handle.export(run=run, path=path, key_file=key_file))

    async def _decisions(
        self,
        io: Io,
        reviews: Approvals | Sequence[Review | str] | None,
        run: str | None,
        timeout: float | None,
    ) -> list[Review]:
        expect(Real, timeout=timeout)
        if timeout is not None and not timeout >= 0:
            raise InvalidSetting("`timeout` must be a number of seconds that is not negative")
        ids = None if reviews is None else _ids(reviews)
        latest: wire.Decisions = {"reviews": [], "are_enough": False, "outage": None}

        def is_over() -> bool:
            look = self._handle.decisions(reviews=ids, run=run)
            if look["outage"] and not latest["outage"]:
                _log.warning("still waiting for decisions: %s", look["outage"]["message"])
            latest.update(look)
            return look["are_enough"]

        await poll(io, is_over, math.inf if timeout is None else timeout, _SECS_BETWEEN_LOOKS)
        if latest["outage"]:
            raise error_of(latest["outage"])
        return [review_of(it) for it in latest["reviews"]]

    def _trace_reviews(self, ids: Sequence[str]) -> None:
        if ids and (traced := tracer()):
            traced.reviews(self._handle, ids)


def verify_audit(path: str | os.PathLike[str], *, public_key: str | None = None) -> AuditHead:
    """Check an export. `AuditError` names the first broken link.

    With no `public_key` any signer is accepted, so whoever rewrote the file can have signed it too.
    """
    return AuditHead(**root.verify(path=path, public_key=public_key))


def _ids(reviews: Approvals | Sequence[Review | str]) -> list[str]:
    if isinstance(reviews, str):
        raise InvalidSetting("`reviews` must be a list")
    listed = reviews.reviews if isinstance(reviews, Approvals) else reviews
    expect(Iterable, reviews=listed)
    return [_id(review) for review in listed]


def _id(review: Review | str) -> str:
    if isinstance(review, Review):
        return review.id
    expect(str, review=review)
    return review


def name_or_login(by: str | None) -> str:
    return login() if by is None or by == "" else by


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name.
        return f"user {os.getuid()}"
