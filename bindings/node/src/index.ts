/** Leeway supervises AI agents: it stops loops, drift and repeated side effects. */

export type { Approvals, Rollback, RunOptions } from "./base-run.js";
export {
  callLimit,
  type RetryOptions,
  retry,
} from "./built-in.js";
export type { Call, CallOptions, Reply } from "./call.js";
export type { Runs } from "./control.js";
export { Detector, type DetectorOptions } from "./detector.js";
export type {
  Check,
  DriftResolution,
  Harness,
  HarnessOptions,
} from "./drift.js";
export {
  AuditError,
  CallLimitReached,
  Conflict,
  DecisionError,
  Denied,
  Duplicate,
  InvalidCall,
  InvalidSetting,
  KeyHeld,
  LeewayError,
  LoopBlocked,
  NeedsReview,
  NotApplied,
  Paused,
  Refused,
  Rejected,
  RunBusy,
  RunClosed,
  RunErased,
  Stopped,
  StoreError,
  ToolTimeout,
} from "./errors.js";
export type {
  Alarm,
  ApprovalSettings,
  AuditHead,
  Calibration,
  Channel,
  Effect,
  EffectKind,
  Embeddings,
  EmulationModel,
  LedgerEvent,
  Level,
  Limit,
  LoopSettings,
  Normalize,
  Order,
  PrivacySettings,
  Quote,
  Reloaded,
  Requirement,
  Review,
  Rule,
  RuleMatch,
  RunInfo,
  Spend,
  Trial,
  Verdict,
} from "./generated/public.js";
export type { Json, Stored } from "./json.js";
export {
  type Author,
  type Decision,
  type Resolution,
  type Ruling,
  verifyAudit,
  type WaitOptions,
} from "./ledgers.js";
export type { JsonSchema, StandardSchema } from "./schema.js";
export type {
  Embedder,
  Emulation,
  EmulationRequest,
  Interrupt,
  Judge,
  Judging,
  StoredCall,
} from "./settings.js";
export {
  type CallContext,
  type Middleware,
  type ModelRequest,
  type Run,
  type Supervised,
  Supervisor,
  type SupervisorOptions,
  type ToolFunction,
  type ToolOptions,
  type ToolRequest,
} from "./supervisor.js";
export { mustacheSchema, pruneContext } from "./text.js";
export type { Evidence } from "./tool.js";
