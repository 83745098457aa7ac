"""Reviews as LangGraph interrupts.

A node runs again from its start when it is resumed, and its interrupts get their answers by order.
So a review keeps its place in that order after it is closed, and an answer that may have been
meant for another review is never applied. An answer that names its reviews is applied by whichever
call takes it.
"""

import itertools
import threading
import zlib
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any

from langgraph.checkpoint.base.id import UUID
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ExecutionInfo, get_runtime
from langgraph.types import interrupt
from pydantic import AfterValidator

from leeway._call import Call, wire_call
from leeway._errors import DecisionError
from leeway._flow import wait_left
from leeway._io import BLOCKING, finish, poll
from leeway._records import Approvals, Review
from leeway._run import Run
from leeway._scope import Scope
from leeway.adapters._bridge import needs_approval

_MAX_EXECUTIONS = 4096
"""LangGraph does not say when a node has ended, so the latest ones are kept."""

_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=timezone.utc)


@dataclass(frozen=True)
class _Execution:
    """One time that a node runs."""

    info: ExecutionInfo | None
    """Held so that no other object gets its `id`."""
    asking: threading.RLock = field(default_factory=threading.RLock)
    """A node's threads share one queue of answers, which LangGraph does not guard."""
    call_ids: set[str | None] = field(default_factory=set)
    """The calls that have taken their place in that queue."""
    made: Counter[int] = field(default_factory=Counter)
    """By checksum, how often each call that came with no id was made."""

    def began_before(self, moment: datetime) -> bool:
        """Whether the graph's step did. Its checkpoint's id holds the time, and outlasts a resume."""
        if self.info is None:
            return True
        ticks_of_100_ns = UUID(self.info.checkpoint_id).time
        return _UUID_EPOCH + timedelta(microseconds=ticks_of_100_ns // 10) < moment


_executions: OrderedDict[int, _Execution] = OrderedDict()


def ask_approvals(run: Run, calls: Sequence[Call], *, rivals: str | None = None) -> None:
    """Interrupts until none of `calls` waits for approval.

    Calls whose ids start with `rivals` may be asking in the same node at the same time.
    """
    _ask_approvals(_this_execution(), run, calls, rivals)


def scope_in_node(run: Run, task: str) -> Scope:
    """Gives each call that has no id one that is the same when the node runs again."""
    execution = _this_execution()

    def prepare(call: Call) -> Call:
        if call.id is None:
            checksum = zlib.crc32(wire_call(call))
            with execution.asking:
                execution.made[checksum] += 1
                call = replace(call, id=f"{task}:{execution.made[checksum]}:{checksum:08x}")
        return call

    def admit(call: Call) -> None:
        is_named_here = str(call.id).startswith(f"{task}:")
        if is_named_here and call.id not in execution.call_ids and needs_approval(run, call):
            _ask_approvals(execution, run, [call], task)

    def ask(review: Review) -> None:
        request = {"kind": review.kind, "message": review.message, **review.details}
        with execution.asking:
            if run.supervisor.review(review.id).status == "open":
                _interrupt({**request, "reviews": [review.id]}, run, [])

    return Scope(run, prepare=prepare, admit=admit, ask=ask)


def _ask_approvals(
    execution: _Execution, run: Run, calls: Sequence[Call], rivals: str | None
) -> None:
    ids, tools = {call.id for call in calls}, {call.tool for call in calls}

    def is_theirs(review: Review) -> bool:
        """A retry shares the review that an earlier step opened for its operation."""
        is_inherited = review.tool in tools and not execution.began_before(review.opened_at)
        is_shared = is_inherited and review.decided_at and execution.began_before(review.decided_at)
        return _call_id(review) in ids or bool(is_shared)

    with execution.asking:
        execution.call_ids.update(ids)
        known = {review.id for review in run.reviews()}
        approvals = run.request_approvals(calls)
        if approvals and run._wait:
            approvals = _wait_for(run, calls, approvals)
        closed = [it for it in run.reviews() if it.status != "open" and is_theirs(it)]
        for _ in itertools.groupby(closed, lambda review: review.opened_at):
            with suppress(GraphInterrupt):
                _interrupt(None, run, [])
                approvals = run.request_approvals(calls)
        while approvals:
            is_ambiguous = rivals is not None and _has_rivals(run, approvals, rivals, execution)
            request = {**approvals.request, "reviews": approvals.reviews}
            if is_ambiguous:
                request["note"] = "Other calls ask in this node, so the answer must name `reviews`."
            # Nobody has seen a review that was only just opened, so no answer can be to it.
            is_next = known.issuperset(approvals.reviews) and not is_ambiguous
            _interrupt(request, run, approvals.reviews if is_next else [])
            approvals = run.request_approvals(calls)


def _wait_for(run: Run, calls: Sequence[Call], approvals: Approvals) -> Approvals:
    """What is still open once the run's `wait` is over."""
    left = wait_left(run, run.supervisor.review(approvals.reviews[0]))

    def is_over() -> bool:
        return not any(it.status == "open" and it.id in approvals.reviews for it in run.reviews())

    finish(poll(BLOCKING, is_over, left))
    return run.request_approvals(calls)


def _this_execution() -> _Execution:
    runtime = get_runtime()
    info = runtime.execution_info if runtime else None
    if info is None:
        return _Execution(None)
    execution = _executions.setdefault(id(info), _Execution(info))
    if len(_executions) > _MAX_EXECUTIONS:
        _executions.popitem(last=False)
    return execution


def _interrupt(request: dict[str, Any] | None, run: Run, asked: list[str]) -> None:
    # As a validator, since LangGraph then forgets an answer that does not fit.
    schema: Any = Annotated[Any, AfterValidator(_decider(run, asked))]
    interrupt(request, response_schema=schema)


def _decider(run: Run, asked: list[str]) -> Callable[[Any], Any]:
    def decide(answer: Any) -> Any:
        fields = dict(answer) if isinstance(answer, Mapping) else {}
        reviews = fields.pop("reviews", asked)
        still_open = {review.id for review in run.reviews() if review.status == "open"}
        if not reviews or not still_open.issuperset(reviews):
            return answer
        who = {name: fields.pop(name, None) for name in ("by", "why")}
        try:
            if "resolution" in fields:
                run.supervisor.resolve(reviews[0], **fields, **who)
            else:
                run.supervisor.decide(reviews, fields, **who)
        except (DecisionError, TypeError) as error:
            raise ValueError(error) from error
        return answer

    return decide


def _call_id(review: Review) -> str:
    return str(review.details.get("call_id", ""))


def _has_rivals(run: Run, approvals: Approvals, prefix: str, execution: _Execution) -> bool:
    reviews = [review for review in run.reviews() if review.kind == "approval"]
    opened = min(review.opened_at for review in reviews if review.id in approvals.reviews)

    def is_rival(review: Review) -> bool:
        # A model's call ids have no prefix, so only the time tells them from an earlier node's.
        may_be_here = bool(prefix) or execution.began_before(review.decided_at or review.opened_at)
        is_overtaken = may_be_here and _call_id(review) not in execution.call_ids
        is_recent = review.decided_at is not None and review.decided_at > opened
        return review.status == "open" or is_recent or is_overtaken

    return any(
        is_rival(review)
        for review in reviews
        if review.id not in approvals.reviews and _call_id(review).startswith(prefix)
    )
