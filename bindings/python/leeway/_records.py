"""What Leeway reports.

Generated from the Rust source by `scripts/generate-types`. Do not edit.
"""

# fmt: off
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias


@dataclass(frozen=True, kw_only=True)
class AuditHead:
    """What an export's signature vouches for."""

    run: str
    length: int
    """How many events the chain has."""
    hash: str
    public_key: str


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A journalled call."""

    id: int
    tool: str
    arguments: dict[str, Any]
    state: Literal["running", "done", "not_applied", "failed", "unknown", "compensating", "compensated"]
    result: Any
    idempotency_key: str
    call_id: str | None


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
    state: Literal["running", "detached", "interrupted", "closed"]
    goal: str | None
    started_at: datetime
    updated_at: datetime
    attempts: int
    calls: int
    effects: int
    alarms: int
    open_reviews: int
    labels: dict[str, str] = field(hash=False, default_factory=dict)
    erased: bool = field(hash=False, default=False)
    """Whether its content was erased."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether an agent is holding to its goal."""

    drifting: bool
    """Whether to step in. A stall or a self-report is only a warning the first time."""
    reason: Literal["grounded", "advancing", "goal-drift", "stalled", "self-report:stuck", "self-report:circling", "ungrammatical", "topic-drift", "echo-spiral", "deliberation-stall"]
    """What the check showed."""
    phi: float
    """Φ, the displacement from the first goal: from 0 to 1, to two places."""
    ground_score: float
    """The `ground_score` of Φ."""
    advice: str
    """What the model is told."""
    why: str
    """The evidence, in words."""
    inferred: bool
    """Whether the state was inferred, which makes Φ a lower bound."""
    fallback: str | None
    """Why word overlap was used in place of the similarity that was asked for."""


Channel: TypeAlias = Literal["chat", "prompt", "elicitation"]


EffectKind: TypeAlias = Literal["read_only", "idempotent", "compensatable", "irreversible", "read_then_write"]


Level: TypeAlias = Literal["nudge", "block", "stop"]


Normalize: TypeAlias = Literal["case", "space", "punctuation"]


Progress: TypeAlias = Literal["advancing", "stuck", "circling"]


@dataclass(frozen=True, kw_only=True)
class Order:
    """A person's order to agents at work. With neither a run nor a label, it is for all runs."""

    number: int
    """Its place among the store's orders, from 1."""
    kind: Literal["pause", "stop", "tell", "resume"]
    run: str | None
    label: dict[str, Any] | None
    by: str
    why: str | None
    at: datetime
    text: str | None
    """For `tell`, the message, unless it has been erased."""
    expires_at: datetime | None
    """For `tell`, when it is no longer passed on."""


@dataclass(frozen=True, kw_only=True)
class Reloaded:
    """What `Supervisor::reload` found."""

    changed: list[str]
    """The top-level keys whose new values are now in force."""
    needs_restart: list[str]
    """The top-level keys that have changed since the start, and whose old values stay in force."""


@dataclass(frozen=True, kw_only=True)
class Requirement:
    """The approvals that one rule or limit still lacks."""

    rule: str | None
    """The name of the rule or the limit."""
    people: int
    """How many more people must approve."""
    role: str | None
    """Whose word counts. With none, anybody's does."""
    members: list[str]
    """The people of the role who have yet to approve."""
    escalate_to: str | None
    """The role whose word counts as well, once the request has waited too long."""


@dataclass(frozen=True, kw_only=True)
class RuleMatch:
    """A rule or a limit that bore on a call."""

    rule: str
    """The name of the rule or the limit."""
    tool: str
    """The call's tool."""
    then: Literal["ask", "deny"]
    """What it does."""
    why: str
    """Why, in words for the model. It quotes no redacted argument."""
    observed: bool | None = None
    """Whether it was only recorded, and the call went on."""


@dataclass(frozen=True, kw_only=True)
class Spend:
    """What a call would spend of one limit. Its numbers are exact, in decimal digits."""

    limit: str
    """The limit's name."""
    per: str | None
    """Whose total it adds to, unless the limit has only one."""
    amount: str
    """How much. Where calls are counted, it is 1."""
    max: str
    """The most that the total may come to."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What the rules, the limits and `interrupt_on` would do with a call."""

    verdict: Literal["allow", "ask", "deny"]
    """What would follow. A match that is only observed has no part in it."""
    matches: list[RuleMatch]
    """Each rule that matches, and each limit that the call would pass. An entry of `interrupt_on` has that for its name."""
    spends: list[Spend]
    """What the call would spend of each limit that applies to it."""


@dataclass(frozen=True, kw_only=True)
class Quote:
    """Words that the judge has quoted, and that were found where it said."""

    message: int
    """The position of their message, or the number of their step."""
    source: str
    """Whose they are: `person`, `agent`, `rules`, `task`, `summary`, `peer`, or a tool's name."""
    text: str
    """The words."""


@dataclass(frozen=True, kw_only=True)
class CalibrationFields:
    """How drift is judged. The three weights must sum to 1."""

    rules: Literal["leeway", "published"]
    goal_min: float
    embedding_min: float
    reversal_max: float
    self_report_min: float
    stall_window: int
    w_goal: float
    w_distance: float
    w_progress: float
    echo_min: float
    dialogue_window: int
    tree_window: int
    unspelled: bool
    unspelled_min: float
    unspelled_window: int


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """A finding about a run."""

    message: int
    """The position of the message, or the number of the step, at which it was raised."""
    kind: Literal["identical_call", "cycle", "edit_revert", "repeated_write", "endless_wait", "reworded_call", "counter", "same_failure", "repeated_thought", "reverification", "no_progress", "chanting", "echo", "doom_loop", "budget", "drift", "empty_replies", "delegation", "silence", "overruled"]
    """The sign that raised it."""
    level: Level
    """How firmly to step in."""
    why: str
    """The evidence, in words. It may quote the run, with anything like a credential masked."""
    advice: str
    """What the model is told. It never quotes a tool's output, which is not to be trusted."""
    began: int
    """The position at which the loop began. The alarms of one loop share it."""
    tool: str | None
    """The repeating tool, if there is one."""
    calls: int | None = None
    """How many calls have ended since the loop began, where positions are turns of several calls or none."""
    departure: Literal["unasked_work", "ignored_instruction", "redone_task", "weakened_check", "unproven_claim", "repeated_fix", "loop", "other"] | None = None
    """What the judge has found, if this is the judge's alarm."""
    evidence: list[Quote] = field(hash=False, default_factory=list)
    """What the judge has quoted."""
    observed: bool = False
    """Whether it was only recorded, so that the model was not told and nothing was refused."""
    ongoing: bool = field(compare=False, default=False)
    """Whether the run has had this loop's alarm at this level before. It is then acted on again, and is not recorded or reported again."""


@dataclass(frozen=True, kw_only=True)
class Review:
    """A question for a person."""

    id: str
    run: str
    kind: Literal["approval", "unknown_outcome", "diverged", "drift"]
    message: str
    """The question, in words."""
    tool: str | None
    arguments: dict[str, Any] | None
    details: dict[str, Any]
    """All that its kind records, under the names that the ledger uses: `allowed_decisions`, `candidates`…"""
    status: Literal["open", "decided", "withdrawn", "expired"]
    opened_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    decision: Literal["approve", "edit", "reject", "respond", "happened", "did_not_happen", "same", "new"] | None = field(hash=False, default=None)
    approved_by: list[str] = field(hash=False, default_factory=list)
    """Those who have said that the call may run. After an edit, that is its editor alone."""
    still_needed: list[Requirement] = field(hash=False, default_factory=list)
    """What each rule or limit still lacks, before the call may run."""
    follow_up: str | None = field(hash=False, default=None)
    """The review that has taken its place, since its edit or approval was not enough."""
