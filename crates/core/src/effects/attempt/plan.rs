//! What the journal makes of a call. Nothing in this file changes any state.

use super::Attempt;
use crate::effects::matching::{Match, Matcher};
use crate::effects::recovery::Recovery;
use crate::effects::{Call, CallError, Effect, EffectId, EffectState, Intent, Refusal};
use crate::json::Json;
use crate::ledger::Digest;
use crate::reviews::{Candidate, ReviewNumber};

pub(super) enum Plan {
    Read,
    Emulate,
    /// The call was emulated before, with this result.
    Rehearsed(Json),
    Start(Intent),
    Replay {
        effect: EffectId,
        result: Json,
        review: Option<ReviewNumber>,
    },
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
}

impl Attempt {
    pub(super) fn plan(&self, call: &Call) -> Result<Plan, CallError> {
        let tool = self.tools.require(&call.tool)?;
        if let Some(argument) = tool.key.iter().find(|key| !call.arguments.has(key)) {
            let (tool, argument) = (tool.name.clone(), argument.clone());
            return Err(CallError::MissingKey { tool, argument });
        } else if tool.emulated {
            return Ok(match self.rehearsals.answer(call, tool, &self.journal, &self.tools) {
                Some(answer) => answer.map_or_else(Plan::Refuse, Plan::Rehearsed),
                None => Plan::Emulate,
            });
        } else if tool.is_read_only() {
            return Ok(Plan::Read);
        } else if tool.effect.is_some() && call.arguments.is_ambiguous() {
            return Err(CallError::Ambiguous { tool: tool.name.clone() });
        }
        let Self { journal, claims, handovers, tools, .. } = self;
        let reading = tools.read_call(call);
        let identity = claims.name_of(reading.identity(tool), journal);
        let divergences = self.asked.divergences(call, tools);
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
            })
        };
        let tool_name = || tool.name.clone();

        let matcher = Matcher {
            journal,
            claims,
            handovers,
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
                start(id, self.idempotency_key(identity), call)
            }
            Match::Retry(it) => start(it.id(), it.intent.idempotency_key.clone(), call),
            Match::Same(it, _) | Match::Duplicate(it) if self.is_busy(it) => {
                if self.descends_from(call.parent, it.id()) {
                    Plan::Refuse(Refusal::Recursive { tool: tool_name() })
                } else {
                    Plan::Busy(it.id())
                }
            }
            Match::Same(it, review) => match (sealed(it), self.recovery(it)) {
                (Some(result), _) => Plan::Replay { effect: it.id(), result, review },
                (None, Recovery::Rerun) => {
                    start(it.id(), it.intent.idempotency_key.clone(), &it.intent.call())
                }
                (None, recovery) => Plan::Recover(it.id(), recovery),
            },
            Match::Duplicate(it) => match sealed(it) {
                Some(result) => {
                    Plan::Refuse(Refusal::Duplicate { tool: tool_name(), effect: it.id(), result })
                }
                None => Plan::Recover(it.id(), self.recovery(it)),
            },
            Match::Conflict(it) => {
                let recorded = it.intent.arguments.clone();
                Plan::Refuse(Refusal::Conflict { tool: tool_name(), effect: it.id(), recorded })
            }
            Match::Diverged(candidates) => Plan::Diverge(candidates),
            Match::Asked(review) => Plan::Wait(review),
        })
    }

    /// Whether its tool, or one of its hooks, is at work.
    pub fn is_busy(&self, effect: &Effect) -> bool {
        effect.is_in_flight() || self.reconciling.contains(&effect.id())
    }

    fn descends_from(&self, caller: Option<EffectId>, ancestor: EffectId) -> bool {
        let callers = std::iter::successors(caller, |&id| self.journal.effect(id)?.intent.parent);
        // Two tools that have each retried the other are each other's parent.
        callers.take(self.journal.effects().len()).any(|id| id == ancestor)
    }

    /// A UUID (version 8) for the next effect of this identity. It is derived rather than drawn, so
    /// that the other end can still spot a repeat if the whole store is lost.
    fn idempotency_key(&self, identity: Digest) -> String {
        let omitted = self.omitted.effects.namesakes(identity).count();
        let occurrence = (omitted + self.claims.with_identity(&identity).len()).to_string();
        let fields = [self.journal.run().as_str(), &identity.to_string(), &occurrence];
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&Digest::of_fields(fields).0[..16]);
        uuid::Builder::from_custom_bytes(bytes).into_uuid().to_string()
    }
}

fn sealed(effect: &Effect) -> Option<Json> {
    effect.result.clone().filter(|_| effect.state == EffectState::Done)
}
