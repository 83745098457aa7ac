//! The recorded effects that a call which matches none may yet be, in other words.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::matching::Matcher;
use super::{Effect, EffectKind, EffectState, likeness};
use crate::json::{Age, Arguments};
use crate::reviews::Candidate;

/// How many recorded effects a diverged call is shown beside.
const CANDIDATES: usize = 5;

/// How many of the latest effects of each sort a call is compared with, value by value.
const COMPARED: usize = 1000;

impl<'a> Matcher<'a> {
    /// The closest of the rivals that started after `cleared`.
    pub(super) fn candidates(&self, cleared: Option<u64>) -> Vec<Candidate> {
        let mut rivals = self.renamed();
        if self.tool.may_diverge() {
            let unclaimed = self.effects(self.claims.unclaimed_of(&self.tool.name));
            rivals.extend(unclaimed.filter(|effect| self.awaits_a_claim(effect)));
            rivals.extend(self.half_remembered());
        }
        rivals.retain(|effect| Some(effect.start) > cleared);
        closest(rivals, &self.call.arguments)
    }

    /// The agent was told of these before a restart or a compaction, and may have lost track of
    /// them though it is said to have their results. Nobody has asked for more since.
    fn half_remembered(&self) -> impl Iterator<Item = &'a Effect> {
        let is_the_models = self.tool.runs_once() && self.call.parent.is_none();
        let earlier =
            self.claims.irreversible_before(&self.tool.name, self.journal.before_the_break());
        let latest = earlier.iter().rev().copied().take(if is_the_models { COMPARED } else { 0 });
        self.effects(latest).filter(|effect| {
            effect.state == EffectState::Done
                && !self.claims.is_unclaimed(effect)
                && self.journal.may_be_forgotten(effect)
                && likeness::may_be_reworded(
                    &self.meaning_of(effect),
                    &self.reading.meant,
                    self.tool,
                )
        })
    }

    /// The effects that were recorded under another name, or another key.
    fn renamed(&self) -> Vec<&'a Effect> {
        // A process that joins an attempt knows only the tools that it has met.
        if !self.tool.effect.is_some_and(EffectKind::is_unsafe_to_repeat)
            || self.journal.can_be_joined()
        {
            return Vec::new();
        }
        let is_alike = |effect: &&Effect| {
            let recorded = &effect.intent.arguments;
            let call = &self.reading;
            if effect.intent.tool == self.tool.name {
                return [&call.spelled, &call.meant]
                    .iter()
                    .any(|it| likeness::may_be_rekeyed(recorded, it, self.tool));
            }
            effect.intent.kind == self.tool.effect
                && self.tools.get(&effect.intent.tool).is_none()
                && (likeness::may_be_renamed(recorded, &call.spelled, self.tool)
                    || likeness::may_be_renamed(&self.meaning_of(effect), &call.meant, self.tool))
        };
        let orphans = self.effects(self.claims.orphans().take(COMPARED));
        orphans.filter(|effect| effect.stands()).filter(is_alike).collect()
    }

    /// What the effect's arguments would mean to this call's tool.
    fn meaning_of(&self, effect: &Effect) -> Arguments {
        let intent = &effect.intent;
        self.tools
            .read(&self.tool.name, &intent.arguments, intent.received.as_ref(), Age::Fresh)
            .meant
    }
}

/// The effects that share the most words with `arguments`.
fn closest(mut rivals: Vec<&Effect>, arguments: &Arguments) -> Vec<Candidate> {
    if rivals.is_empty() {
        return Vec::new();
    }
    let wanted = words(arguments);
    rivals.sort_by_cached_key(|rival| {
        (Reverse(words(&rival.intent.arguments).intersection(&wanted).count()), rival.id())
    });
    let candidate =
        |it: &Effect| Candidate { effect: it.id(), arguments: it.intent.arguments.clone() };
    rivals.into_iter().take(CANDIDATES).map(candidate).collect()
}

fn words(arguments: &Arguments) -> HashSet<&str> {
    arguments.members().flat_map(|(_, value)| value.split(|c: char| !c.is_alphanumeric())).collect()
}
