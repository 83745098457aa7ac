"""Reviews as a graph's interrupts. Rust says which answer belongs to which review."""

import json
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from leeway import _generated as wire
from leeway._call import Call, wire_call
from leeway._errors import DecisionError, InvalidCall
from leeway._flow import wait_left
from leeway._io import BLOCKING, finish, poll
from leeway._records import Review
from leeway._scope import Scope
from leeway._supervisor import Run


class Node:
    """One time that a node runs, in a graph that runs it again and answers its interrupts by order.

    Args:
        id: The same each time that this node of this step runs.
        interrupt: Takes a request, and a function that must be given the answer. If that raises
            `ValueError`, the graph must forget the answer. With None for a request, it only takes
            the answer in this place, if there is one.
        began_at: When the step first began, in milliseconds since 1970.
    """

    def __init__(
        self,
        id: str,
        interrupt: Callable[[dict[str, Any] | None, Callable[[Any], Any]], object],
        began_at: int | None = None,
    ) -> None:
        self._id = id
        self._interrupt = interrupt
        self._began_at = began_at
        # A node's threads share one queue of answers, which LangGraph does not guard.
        self._asking = threading.RLock()
        self._placed: set[str] = set()
        self._made_by_checksum = Counter[int]()

    def _scope(self, run: Run, adapters: wire.AdaptersHandle) -> Scope:
        def admit(call: Call) -> None:
            is_named_here = str(call.id).startswith(f"{self._id}:")
            if is_named_here and call.id not in self._placed and is_gated(run, adapters, call):
                self._ask_approvals(run, adapters, [call], self._id)

        def ask(review: Review) -> None:
            # Another run's call is not for this conversation's client to see.
            details = review.details if review.run == run.id else {}
            request = {"kind": review.kind, "message": review.message, **details}
            if details and review.kind == "approval":
                request |= adapters.request_of(review=review.id)
            with self._asking:
                if run.supervisor.review(review.id).status == "open":
                    take = partial(_take, run, self._interrupts(run, adapters, [], None))
                    self._interrupt({**request, "reviews": [review.id]}, take)

        return Scope(run, prepare=self._with_id, admit=admit, ask=ask)

    def _with_id(self, call: Call) -> Call:
        """Gives a call that has no id one that is the same when the node runs again."""
        if call.id is not None:
            return call
        # Stored calls have these ids, so the text that is summed must never change.
        parts = (json.dumps(call.tool).encode(), wire_call(call)["arguments"])
        checksum = zlib.crc32(b'{"tool":%b,"arguments":%b,"id":null}' % parts)
        with self._asking:
            self._made_by_checksum[checksum] += 1
            return replace(call, id=f"{self._id}:{self._made_by_checksum[checksum]}:{checksum:08x}")

    def _ask_approvals(
        self, run: Run, adapters: wire.AdaptersHandle, calls: Sequence[Call], rivals: str | None
    ) -> None:
        with self._asking:
            self._placed.update(call.id for call in calls if call.id)
            interrupts = self._interrupts(run, adapters, calls, rivals)
            if run._wait and (approvals := run.request_approvals(calls)):
                _wait_for(run, approvals.reviews)
            while step := interrupts.next():
                request: dict[str, Any] | None = None
                if step["next"] == "ask":
                    run.supervisor._trace_reviews(step["reviews"])
                    request = {**step["request"], "reviews": step["reviews"]}
                    if step["has_rivals"]:
                        note = "Other calls ask in this node, so the answer must name `reviews`."
                        request["note"] = note
                self._interrupt(request, partial(_take, run, interrupts))

    def _interrupts(
        self, run: Run, adapters: wire.AdaptersHandle, calls: Sequence[Call], rivals: str | None
    ) -> wire.InterruptsHandle:
        node: wire.GivenNodeExecution = {
            "began_at": self._began_at,
            "rivals": rivals,
            "placed": list(self._placed),
        }
        given = run.supervisor._tools.readable(calls)
        return adapters.interrupts(run=run._open_handle(), calls=given, node=node)


def is_gated(run: Run, adapters: wire.AdaptersHandle, call: Call) -> bool:
    """A call that cannot be judged needs no approval, and is refused when it is made."""
    tools = run.supervisor._tools
    try:
        return call.tool in tools and adapters.may_ask(
            run=run._open_handle(), call=tools.for_rust(call)
        )
    except InvalidCall:
        return False


def _wait_for(run: Run, reviews: list[str]) -> None:
    def is_over() -> bool:
        return not any(it.status == "open" and it.id in reviews for it in run.reviews())

    finish(poll(BLOCKING, is_over, wait_left(run, run.supervisor.review(reviews[0]))))


def _take(run: Run, interrupts: wire.InterruptsHandle, answer: Any) -> Any:
    fields = dict(answer) if isinstance(answer, Mapping) else {}
    who = {name: fields.pop(name, None) for name in ("by", "why")}
    # A graph's client may have written the answer, names and all.
    who["channel"] = "chat"
    try:
        reviews = interrupts.answered(named=fields.pop("reviews", None))
        if reviews and "resolution" in fields:
            run.supervisor.resolve(reviews[0], **fields, **who)
        elif reviews:
            run.supervisor.decide(reviews, fields, **who)
    except (DecisionError, TypeError) as error:
        raise ValueError(error) from error
    return answer
