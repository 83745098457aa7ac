//! Which recorded effects the agent has accounted for in this attempt, and how to find the rest.
//!
//! An effect is *claimed* once the agent has its result. Claims are what the agent knows rather
//! than what happened, so each attempt starts them afresh.

use std::collections::{BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::{Identity, Operations};
use super::{Declaration, Effect, EffectId, EffectKind, EffectState, Intent, Journal, Toolset};
use crate::ledger::{Digest, RunId};

/// Which results an agent had at some moment. Save it with the agent's own state, and give it
/// back when the run is opened from that state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    run: RunId,
    through: EffectId,
    except: BTreeSet<EffectId>,
}

impl Checkpoint {
    /// The run that it was taken in.
    pub fn run(&self) -> &RunId {
        &self.run
    }

    pub(super) fn holds(&self, effect: EffectId) -> bool {
        effect <= self.through && !self.except.contains(&effect)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Claims {
    identities: HashMap<EffectId, Digest>,
    by_identity: Operations<EffectId>,
    by_call_id: HashMap<String, Vec<EffectId>>,
    /// By tool. The order puts those of one identity together, oldest first.
    unclaimed: HashMap<String, BTreeSet<(Digest, EffectId)>>,
    /// Effects that came to nothing. They are kept apart so that no search has to pass them.
    void: BTreeSet<EffectId>,
    /// By tool, oldest first.
    irreversible: HashMap<String, Vec<EffectId>>,
    /// Those that are unsafe to repeat, and that no call can match: their tool is gone, or has a
    /// key that they lack.
    orphans: Vec<EffectId>,
}

impl Claims {
    /// Takes note of an effect that is new, has started again, or has ended without a result.
    pub(super) fn track(&mut self, effect: &Effect, tools: &Toolset) {
        if !self.identities.contains_key(&effect.id()) {
            self.add(&effect.intent, tools);
        }
        if effect.stands() {
            self.void.remove(&effect.id());
            self.mark_unclaimed(effect);
        } else {
            self.void.insert(effect.id());
            self.mark_claimed(effect);
        }
    }

    fn add(&mut self, intent: &Intent, tools: &Toolset) {
        let id = intent.effect;
        let reading = tools.read_intent(intent);
        let tool = tools.heir_of(&intent.tool);
        let identity = match tool {
            Some(tool) => reading.identity(tool),
            None => reading.identity(&Declaration::new(&intent.tool)),
        };
        self.identities.insert(id, self.by_identity.add(identity, id));
        if intent.kind == Some(EffectKind::Irreversible) {
            self.irreversible.entry(intent.tool.clone()).or_default().push(id);
        }
        let is_matchable = tool.is_some_and(|it| it.key.iter().all(|key| reading.meant.has(key)));
        if !is_matchable && intent.kind.is_some_and(EffectKind::is_unsafe_to_repeat) {
            self.orphans.push(id);
        }
    }

    /// Takes note of how a known effect is spelled in another try.
    pub(super) fn respell(&mut self, intent: &Intent, tools: &Toolset) {
        if let Some((&name, tool)) =
            self.identities.get(&intent.effect).zip(tools.get(&intent.tool))
        {
            self.by_identity.note_spelling(tools.read_intent(intent).identity(tool), name);
        }
    }

    /// The one name that all calls for this operation are known by.
    pub(super) fn name_of(&self, identity: Identity, journal: &Journal) -> Digest {
        let name = self.by_identity.name(identity);
        // An earlier release recorded only the mask, so what it hid may be anything.
        let is_inherited = |name: &Digest| {
            self.with_identity(name).first().is_some_and(|&id| id <= journal.before_the_break())
        };
        let masked_alike = self.by_identity.by_spelling(identity).filter(is_inherited);
        masked_alike.filter(|_| self.with_identity(&name).is_empty()).unwrap_or(name)
    }

    /// Works every identity out afresh, and keeps what is claimed.
    pub(super) fn retool(&mut self, journal: &Journal, tools: &Toolset) {
        let by_call_id = std::mem::take(&mut self.by_call_id);
        let before = std::mem::replace(self, Self { by_call_id, ..Self::default() });
        for effect in journal.effects() {
            self.track(effect, tools);
            if !before.is_unclaimed(effect) {
                self.mark_claimed(effect);
            }
        }
    }

    pub(super) fn note_call_id(&mut self, call_id: &str, effect: EffectId) {
        self.by_call_id.entry(call_id.to_owned()).or_default().push(effect);
    }

    /// The agent has this effect's result, and so has no need of those that its tool asked for.
    pub(super) fn claim(&mut self, journal: &Journal, id: EffectId) {
        finished_family(journal, id).for_each(|effect| self.mark_claimed(effect));
    }

    /// The agent did not get this effect's result, so a call for it, or for any that its tool
    /// asked for, is a retry and not a repeat.
    pub(super) fn release(&mut self, journal: &Journal, id: EffectId) {
        finished_family(journal, id).for_each(|effect| self.mark_unclaimed(effect));
    }

    pub(super) fn is_unclaimed(&self, effect: &Effect) -> bool {
        let unclaimed = self.unclaimed.get(&effect.intent.tool).zip(self.entry(effect));
        unclaimed.is_some_and(|(unclaimed, entry)| unclaimed.contains(&entry))
    }

    pub(super) fn with_identity(&self, identity: &Digest) -> &[EffectId] {
        self.by_identity.named(identity)
    }

    /// A tool's irreversible effects up to `last`, oldest first.
    pub(super) fn irreversible_before(&self, tool: &str, last: EffectId) -> &[EffectId] {
        let all = self.irreversible.get(tool).map_or(&[][..], Vec::as_slice);
        &all[..all.partition_point(|&id| id <= last)]
    }

    /// Newest first.
    pub(super) fn orphans(&self) -> impl Iterator<Item = EffectId> {
        self.orphans.iter().rev().copied()
    }

    pub(super) fn with_call_id(&self, call_id: &str) -> &[EffectId] {
        self.by_call_id.get(call_id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn unclaimed_of(&self, tool: &str) -> impl Iterator<Item = EffectId> {
        self.unclaimed.get(tool).into_iter().flatten().map(|&(_, effect)| effect)
    }

    pub(super) fn unclaimed_as(
        &self,
        tool: &str,
        identity: Digest,
    ) -> impl Iterator<Item = EffectId> {
        let range = (identity, EffectId(0))..=(identity, EffectId(u64::MAX));
        let unclaimed = self.unclaimed.get(tool).map(|unclaimed| unclaimed.range(range));
        unclaimed.into_iter().flatten().map(|&(_, effect)| effect)
    }

    pub(super) fn checkpoint(&self, journal: &Journal) -> Checkpoint {
        let unclaimed = self.unclaimed.values().flatten().map(|(_, effect)| effect);
        Checkpoint {
            run: journal.run().clone(),
            through: EffectId(journal.summary().effects),
            // A void effect may be tried again after the checkpoint, under the same id.
            except: unclaimed.chain(&self.void).copied().collect(),
        }
    }

    fn entry(&self, effect: &Effect) -> Option<(Digest, EffectId)> {
        self.identities.get(&effect.id()).map(|&identity| (identity, effect.id()))
    }

    fn mark_unclaimed(&mut self, effect: &Effect) {
        let entry = self.entry(effect);
        self.unclaimed.entry(effect.intent.tool.clone()).or_default().extend(entry);
    }

    pub(super) fn mark_claimed(&mut self, effect: &Effect) {
        if let Some(entry) = self.entry(effect)
            && let Some(unclaimed) = self.unclaimed.get_mut(&effect.intent.tool)
        {
            unclaimed.remove(&entry);
        }
    }
}

/// Those that are done, among an effect and all that were asked for on its behalf.
fn finished_family(journal: &Journal, root: EffectId) -> impl Iterator<Item = &Effect> {
    let mut pending = vec![root];
    let mut seen = HashSet::new();
    let family = std::iter::from_fn(move || {
        let effect = journal.effect(pending.pop()?)?;
        pending.extend(effect.children.iter().filter(|&&child| seen.insert(child)));
        Some(effect)
    });
    family.filter(|effect| effect.state == EffectState::Done)
}
