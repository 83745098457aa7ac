"""Leeway supervises AI agents: it stops loops, drift and repeated side effects."""

from leeway._answers import Approvals, Rollback
from leeway._call import Call, Reply
from leeway._detector import Detector
from leeway._errors import (
    AuditError,
    CallLimitReached,
    Conflict,
    DecisionError,
    Duplicate,
    InvalidCall,
    InvalidSetting,
    LeewayError,
    LoopBlocked,
    NeedsReview,
    NotApplied,
    Refused,
    Rejected,
    RunBusy,
    RunClosed,
    StoreError,
    ToolTimeout,
)
from leeway._harness import Harness
from leeway._inference import Inference
from leeway._ledgers import verify_audit
from leeway._middleware import CallLimit, Middleware, ModelRequest, Retry, ToolRequest
from leeway._observer import Observer, Session
from leeway._records import Alarm, AuditHead, Effect, EffectKind, Event, Review, RunInfo, Verdict
from leeway._settings import Emulation, EmulationRequest, Interrupt
from leeway._supervisor import CallContext, Run, Supervisor, current_call
from leeway._tables import DriftSettings, LoopSettings
from leeway._team import PRESETS, Team
from leeway._text import mustache_schema, prune_context
from leeway._tool import ToolOptions
from leeway._verdict import PUBLISHED, Calibration, ground_score

__all__ = [
    "PRESETS",
    "PUBLISHED",
    "Alarm",
    "Approvals",
    "AuditError",
    "AuditHead",
    "Calibration",
    "Call",
    "CallContext",
    "CallLimit",
    "CallLimitReached",
    "Conflict",
    "DecisionError",
    "Detector",
    "DriftSettings",
    "Duplicate",
    "Effect",
    "EffectKind",
    "Emulation",
    "EmulationRequest",
    "Event",
    "Harness",
    "Inference",
    "Interrupt",
    "InvalidCall",
    "InvalidSetting",
    "LeewayError",
    "LoopBlocked",
    "LoopSettings",
    "Middleware",
    "ModelRequest",
    "NeedsReview",
    "NotApplied",
    "Observer",
    "Refused",
    "Rejected",
    "Reply",
    "Retry",
    "Review",
    "Rollback",
    "Run",
    "RunBusy",
    "RunClosed",
    "RunInfo",
    "Session",
    "StoreError",
    "Supervisor",
    "Team",
    "ToolOptions",
    "ToolRequest",
    "ToolTimeout",
    "Verdict",
    "current_call",
    "ground_score",
    "mustache_schema",
    "prune_context",
    "verify_audit",
]
