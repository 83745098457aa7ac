"""Tables of `leeway.toml`, as dicts.

Generated from the Rust source by `scripts/generate-types`. Do not edit.
"""

# fmt: off
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Literal

from typing_extensions import Required, TypedDict


class Signs(TypedDict, total=False):
    chanting: bool
    counter: bool
    cycle: bool
    delegation: bool
    echo: bool
    edit_revert: bool
    empty_replies: bool
    endless_wait: bool
    identical_call: bool
    no_progress: bool
    repeated_thought: bool
    repeated_write: bool
    reverification: bool
    reworded_call: bool
    same_failure: bool


class DoomLoop(TypedDict, total=False):
    """The plain doom-loop rule."""

    block: bool
    calls: int


class ToolSettings(TypedDict, total=False):
    """What differs for one tool."""

    attempts: int | None
    exempt: bool
    laps: int | None
    patience: int | None
    patience_secs: int | None


class DriftSettings(TypedDict, total=False):
    """How drift is judged. The three weights must sum to 1."""

    dialogue_window: int
    echo_min: float
    embedding_min: float
    goal_min: float
    reversal_max: float
    rules: Literal["leeway", "published"]
    self_report_min: float
    stall_window: int
    tree_window: int
    unspelled: bool
    unspelled_min: float
    unspelled_window: int
    w_distance: float
    w_goal: float
    w_progress: float


class EmbeddingSettings(TypedDict, total=False):
    """Which model to use, and where it runs."""

    api: Literal["openai", "ollama"]
    key_env: str | None
    model: str | None
    timeout_secs: int
    url: str | None


class ModelSettings(TypedDict, total=False):
    """A model behind an endpoint. As one that makes up results, this is the `[emulate.model]` table."""

    api: Required[Literal["openai", "anthropic", "gemini"]]
    name: Required[str]
    key_env: str | None
    timeout_secs: float | None
    url: str | None


class JudgeSettings(TypedDict, total=False):
    """Which model is the judge, and what its answers do. This is the `[judge]` table."""

    api: Literal["openai", "anthropic", "gemini"]
    key_env: str | None
    min_tokens: int
    model: str | Callable[..., object]
    share: float
    then: Literal["observe", "nudge", "ask"]
    timeout_secs: float | None
    url: str | None
    via: Literal["sdk", "hooks", "mcp", "gateway", "scan"] | Sequence[Literal["sdk", "hooks", "mcp", "gateway", "scan"]]
    wait: bool


class Rule(TypedDict, total=False):
    """Denies some calls, or has people approve them."""

    name: Required[str]
    then: Required[Literal["ask", "deny"]]
    allowed_decisions: Sequence[Literal["approve", "edit", "reject", "respond"]] | None
    command: str | Sequence[str] | None
    description: str | None
    enabled: bool | None
    escalate_to: str | None
    expires_secs: float | None
    observe_only: bool | None
    on_expiry: Literal["reject", "escalate"] | None
    people: int | None
    role: str | None
    tool: str | Sequence[str] | None
    via: Literal["sdk", "hooks", "mcp", "gateway", "scan"] | Sequence[Literal["sdk", "hooks", "mcp", "gateway", "scan"]]
    when: str | None
    why: str | None
    writes: str | Sequence[str] | None


class Limit(TypedDict, total=False):
    """Caps how many calls are made, or what they add up to, over all runs."""

    name: Required[str]
    max: Required[float | str | Decimal]
    allowed_decisions: Sequence[Literal["approve", "edit", "reject", "respond"]] | None
    command: str | Sequence[str] | None
    description: str | None
    escalate_to: str | None
    expires_secs: float | None
    normalize: Sequence[Literal["case", "space", "punctuation"]]
    observe_only: bool | None
    on_expiry: Literal["reject", "escalate"] | None
    people: int | None
    per: str | None
    role: str | None
    sum: str | None
    then: Literal["ask", "deny"] | None
    tool: str | Sequence[str] | None
    via: Literal["sdk", "hooks", "mcp", "gateway", "scan"] | Sequence[Literal["sdk", "hooks", "mcp", "gateway", "scan"]]
    when: str | None
    why: str | None
    window_secs: float | None
    writes: str | Sequence[str] | None


class ApprovalSettings(TypedDict, total=False):
    """Which answers count as an approval."""

    refuse_channels: Sequence[Literal["chat", "prompt", "elicitation"]]


class PrivacySettings(TypedDict, total=False):
    """What is stored of goals, calls, results and credentials."""

    content: Literal["kept", "none"]
    credentials: Literal["masked", "as_given"] | None
    goals: Literal["masked", "none", "as_given"]
    key_env: str | None


class LoopSettings(TypedDict, total=False):
    """When to raise an alarm, and how far to take it."""

    attempts: int
    chanting: bool
    doom_loop: DoomLoop | None
    embedding_similarity: float
    first_level: Literal["nudge", "block", "stop"]
    grace: int
    highest_level: Literal["nudge", "block", "stop"]
    idle_turns: int
    laps: int
    observe_only: bool
    patience: int
    patience_secs: int
    signs: Signs
    similarity: float
    streak: int
    tools: Mapping[str, ToolSettings]
