//! What the journal makes of a call. Nothing in this file changes any state.

use super::Facts;
use crate::effects::matching::{Match, Matcher};
use crate::effects::recovery::Recovery;
use crate::effects::{
    Call, CallError, Declaration, Effect, EffectId, EffectState, Intent, Journal, Refusal,
};
use crate::json::Json;
use crate::ledger::Digest;
use crate::reviews::{Candidate, ReviewNumber};
use crate::shared::Repeat;

pub(super) enum Plan {
    Read,
    Emulate,
    /// The call was emulated before, with this result.
    Emulated(Json),
    Start(Intent),
    Replay {
        effect: EffectId,
        result: Json,
        review: Option<ReviewNumber>,
    },
    /// It was made in another run, with this result.
    Repeat(Repeat, Json),
    Recover(EffectId, Recovery),
    Diverge(Vec<Candidate>),
    Wait(ReviewNumber),
    Busy(EffectId),
    Respond(String),
    Refuse(Refusal),
}

impl Plan {
    /// Whether the tool, or its emulation, would run.
    pub(super) fn runs(&self) -> bool {
        matches!(self, Self::Read | Self::Emulate | Self::Start(_))
    }

    /// The recorded effect that the call turned out to be.
    pub(super) fn recorded(&self) -> Option<EffectId> {
        match self {
            Self::Replay { effect, .. } | Self::Recover(effect, _) | Self::Busy(effect) => {
                Some(*effect)
            }
            _ => None,
        }
    }

    pub(super) fn of(call: &Call, facts: &Facts) -> Result<Self, CallError> {
        let Facts { journal, claims, tickets, let_go, tools, .. } = facts;
        let tool = tools.require(&call.tool)?;
        tool.check_key(&call.arguments)?;
        if tool.emulated {
            return Ok(match facts.emulated.answer(call, tool, journal, tools) {
                Some(answer) => answer.map_or_else(Plan::Refuse, Plan::Emulated),
                None => Plan::Emulate,
            });
        } else if tool.is_read_only() {
            return Ok(Plan::Read);
        } else if (tool.effect.is_some() || tool.is_shared()) && call.arguments.is_ambiguous() {
            return Err(CallError::Ambiguous { tool: tool.name.clone() });
        }
        let reading = tools.read_call(call);
        let identity = claims.name_of(reading.identity(tool), journal);
        let divergences = facts.review_index.divergences(call, tools);
        let start = |effect, idempotency_key, source: &Call| {
            Plan::Start(Intent {
                effect,
                tool: tool.name.clone(),
                kind: tool.effect,
                arguments: source.arguments.clone(),
                received: source.conversion(),
                idempotency_key,
                call_id: call.id.clone(),
                parent: call.parent,
                approval: None,
                holds: None,
                result_schema: new_result_schema(tool, journal),
            })
        };
        let tool_name = || tool.name.clone();

        let matcher = Matcher {
            journal,
            claims,
            tickets,
            let_go,
            tools,
            tool,
            call,
            reading,
            identity,
            divergences,
        };
        Ok(match matcher.find() {
            Match::New => {
                let id = EffectId(journal.summary().effects + 1);
                start(id, new_key(facts, identity), call)
            }
            Match::Retry(it) => start(it.id(), it.intent.idempotency_key.clone(), call),
            Match::Same(it, _) | Match::Duplicate(it) if facts.is_busy(it) => {
                if descends_from(journal, call.parent, it.id()) {
                    Plan::Refuse(Refusal::Recursive { tool: tool_name() })
                } else {
                    Plan::Busy(it.id())
                }
            }
            Match::Same(it, review) => match (stored_result(it), facts.recovery(it)) {
                (Some(result), _) => Plan::Replay { effect: it.id(), result, review },
                (None, Recovery::Rerun) if it.intent.tool == tool.name => {
                    start(it.id(), it.intent.idempotency_key.clone(), &it.intent.call())
                }
                (None, recovery) => Plan::Recover(it.id(), recovery),
            },
            Match::Duplicate(it) => match stored_result(it) {
                Some(result) => {
                    Plan::Refuse(Refusal::Duplicate { tool: tool_name(), effect: it.id(), result })
                }
                None => Plan::Recover(it.id(), facts.recovery(it)),
            },
            Match::Conflict(it) => {
                let recorded = it.intent.arguments.clone();
                Plan::Refuse(Refusal::Conflict { tool: tool_name(), effect: it.id(), recorded })
            }
            Match::Diverged(candidates) => Plan::Diverge(candidates),
            Match::Asked(review) => Plan::Wait(review),
        })
    }
}

/// The tool's, unless the journal has it. A tool that no longer has one may return anything.
fn new_result_schema(tool: &Declaration, journal: &Journal) -> Option<Json> {
    let recorded = journal.result_schema(&tool.name);
    let anything = || recorded.map(|_| serde_json::Value::Bool(true).into());
    tool.result_schema.clone().or_else(anything).filter(|schema| Some(schema) != recorded)
}

fn descends_from(journal: &Journal, caller: Option<EffectId>, ancestor: EffectId) -> bool {
    let callers = std::iter::successors(caller, |&id| journal.effect(id)?.intent.parent);
    // Two tools that have each retried the other are each other's parent.
    callers.take(journal.effects().len()).any(|id| id == ancestor)
}

/// A UUID (version 8) for the next effect of this identity. It is derived rather than drawn, so
/// that the other end can still spot a repeat if the whole store is lost.
fn new_key(facts: &Facts, identity: Digest) -> String {
    let omitted = facts.omitted.with_identity(identity).count();
    let occurrence = (omitted + facts.claims.with_identity(&identity).len()).to_string();
    let fields = [facts.journal.run().as_str(), &identity.to_string(), &occurrence];
    uuid_of(fields)
}

pub(super) fn uuid_of<'a>(fields: impl IntoIterator<Item = &'a str>) -> String {
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&Digest::of_fields(fields).0[..16]);
    uuid::Builder::from_custom_bytes(bytes).into_uuid().to_string()
}

fn stored_result(effect: &Effect) -> Option<Json> {
    effect.result.clone().filter(|_| effect.state == EffectState::Done)
}
