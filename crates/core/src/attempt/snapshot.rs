//! A run's early events in brief, so that joining a long run need not read them all.
//!
//! A snapshot is derived from the ledger, and may be thrown away at any time. It leaves out steps,
//! and effects that are over and that nothing else refers to. Of each such effect it keeps a
//! trace, and the whole ledger is read to judge a call that may concern it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::recall::{self, Bookmark, RECALLED_TURNS};
use crate::activity::Activity;
use crate::effects::{Effect, EffectId, EffectState, Intent, Journal, Traces};
use crate::judge::{LookoutState, Opinions, SecondOpinion};
use crate::ledger::{Chain, Entry, Event, FORMAT_VERSION, RunId};
use crate::raised::RaisedAlarms;
use crate::reviews::Question;

/// How many more calls it takes before a snapshot is worth writing again.
const STRIDE: usize = 16;

/// Stands in for a run's events up to some position.
#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    chain: Chain,
    kept: Vec<Entry>,
    omitted: Omitted,
    /// Where the loop checks stood when it was made, and how many events after its end that was.
    bookmark: Option<(usize, Bookmark)>,
}

/// What a snapshot leaves out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Omitted {
    pub(super) calls: u64,
    pub(super) alarms: u64,
    pub(super) rule_matches: u64,
    /// Those of the alarms that may go on.
    pub(super) raised: RaisedAlarms,
    pub(super) effects: Traces,
    pub(super) judge: (Option<LookoutState>, Opinions),
}

impl Snapshot {
    /// The snapshot that stands in for no events.
    pub fn new(run: &RunId) -> Self {
        Self {
            chain: Chain::new(run),
            kept: Vec::new(),
            omitted: Omitted::default(),
            bookmark: None,
        }
    }

    /// Reads what [`text`](Self::text) gave. Nothing if it is damaged, or from another release.
    pub fn parse(text: &str) -> Option<Self> {
        let (seal, json) = text.split_once('\n')?;
        (seal == seal_of(json)).then(|| serde_json::from_str(json).ok()).flatten()
    }

    /// The snapshot, to be stored.
    pub fn text(&self) -> String {
        let json = serde_json::to_string(self).expect("a snapshot always serialises");
        format!("{}\n{json}", seal_of(&json))
    }

    /// Where it ends. The next record must link to this.
    pub fn chain(&self) -> Chain {
        self.chain
    }

    /// The events that it has not left out, oldest first.
    pub fn kept(&self) -> &[Entry] {
        &self.kept
    }

    /// Whether a later event can be applied to it, as one about an omitted effect cannot.
    pub fn admits(&self, event: &Event) -> bool {
        // An agent that starts afresh may ask for any result again.
        if matches!(event, Event::AttemptStarted { joined: false, .. }) {
            return self.omitted.effects.len() == 0;
        }
        !mentions(event).any(|id| self.omitted.effects.has(id))
    }

    /// A later snapshot, if one is due. `tail` is every event after this one, each with the chain
    /// before it, and `journal` and `bookmark` are what they all add up to. `judge` has had none of them.
    ///
    /// It stops short of the calls that the loop detector recalls, so those come from the ledger.
    pub(super) fn advance(
        self,
        mut tail: Vec<(Chain, Entry)>,
        journal: &Journal,
        bookmark: Bookmark,
        mut judge: SecondOpinion,
    ) -> Option<Self> {
        let mut calls = (0..tail.len()).rev().filter(|&at| recall::ends_a_call(&tail[at].1.event));
        let cut = calls.nth(RECALLED_TURNS - 1)?;
        calls.nth(STRIDE - 1)?;
        let recent = tail.split_off(cut);
        let Self { mut kept, mut omitted, .. } = self;
        for (_, Entry { event, .. }) in &tail {
            omitted.raised.apply(event);
            judge.recall(event);
        }
        omitted.judge = judge.save();
        kept.extend(tail.into_iter().map(|(_, entry)| entry));
        let recalled = still_recalled(&kept, &recent);

        let entangled = kept.iter().filter(|entry| plain_use(&entry.event).is_none());
        let needed = entangled
            .chain(recalled.iter().map(|&place| &kept[place]))
            .chain(recent.iter().map(|(_, entry)| entry));
        let needed: HashSet<_> = needed.flat_map(|entry| mentions(&entry.event)).collect();
        let spent = journal
            .effects()
            .iter()
            .filter(|it| is_over(it, journal) && !needed.contains(&it.id()));
        let spent_ids: HashSet<_> = spent.clone().map(Effect::id).collect();
        let mut places = 0..;
        let mut call_ids = Vec::new();
        kept.retain(|Entry { event, .. }| {
            if places.next().is_some_and(|place| recalled.contains(&place)) {
                return true;
            }
            match (event, plain_use(event).filter(|(id, _)| spent_ids.contains(id))) {
                (Event::AlarmRaised(_), _) => omitted.alarms += 1,
                (Event::RuleMatched(_), _) => omitted.rule_matches += 1,
                // An emulator is reminded of the results that it made up.
                (Event::StepTaken(step), _) if !step.emulated => omitted.calls += 1,
                (Event::CallRefused { .. } | Event::CallRepeated(_), _) => omitted.calls += 1,
                (Event::EffectEnded { .. }, Some(_))
                | (Event::AgentSeen(Activity { process: None, .. }), _)
                | (Event::TaskBegan {} | Event::MoneySpent(_) | Event::InputOwed(_), _)
                | (
                    Event::WordsSaid(_)
                    | Event::JudgeAsked(_)
                    | Event::JudgeAnswered(_)
                    | Event::JudgeHeeded(_),
                    _,
                )
                | (Event::Skipped { .. }, _) => {}
                (_, Some((_, call_id))) => {
                    omitted.calls += 1;
                    call_ids.extend(call_id.map(String::from));
                }
                (_, None) => return true,
            }
            false
        });
        omitted.effects.add(spent, &call_ids);
        let bookmark = Some((recent.len(), bookmark));
        Some(Self { chain: recent.first()?.0, kept, omitted, bookmark })
    }

    /// The bookmark, if it was made when this many events had followed.
    pub(super) fn bookmark_after(&self, events: usize) -> Option<&Bookmark> {
        self.bookmark.as_ref().filter(|(after, _)| *after == events).map(|(_, bookmark)| bookmark)
    }

    pub(super) fn omitted(&self) -> &Omitted {
        &self.omitted
    }
}

/// The places among `earlier` of what the loop detector needs besides the `recent` events: the rest
/// of its window, if blocked calls have taken up room there, and where the latest task began.
fn still_recalled(earlier: &[Entry], recent: &[(Chain, Entry)]) -> HashSet<usize> {
    let recent_turns = recent.iter().filter(|(_, entry)| recall::is_a_turn(&entry.event)).count();
    let turns = (0..earlier.len()).rev().filter(|&place| recall::is_a_turn(&earlier[place].event));
    let task = earlier.iter().rposition(|entry| entry.event == Event::TaskBegan {});
    turns.take(RECALLED_TURNS.saturating_sub(recent_turns)).chain(task).collect()
}

/// Whether it needs no recovery, and the agent has heard how it ended.
fn is_over(effect: &Effect, journal: &Journal) -> bool {
    journal.is_known_to_the_agent(effect)
        || matches!(effect.state, EffectState::Failed | EffectState::NotApplied)
}

/// The effect and the call id of an event that involves no other effect, no hook and no review.
fn plain_use(event: &Event) -> Option<(EffectId, Option<&str>)> {
    match event {
        Event::EffectStarted(Intent { effect, call_id, parent: None, approval: None, .. })
        | Event::EffectReplayed { effect, call_id, parent: None, review: None } => {
            Some((*effect, call_id.as_deref()))
        }
        Event::EffectEnded { effect, .. } => Some((*effect, None)),
        _ => None,
    }
}

/// The effects whose state an event reads or changes.
fn mentions(event: &Event) -> impl Iterator<Item = EffectId> {
    let effects = match event {
        Event::EffectStarted(Intent { effect, parent, .. })
        | Event::EffectReplayed { effect, parent, .. } => [Some(*effect), *parent],
        Event::EffectEnded { effect, .. }
        | Event::EffectReconciled { effect, .. }
        | Event::CompensationStarted { effect }
        | Event::CompensationEnded { effect, .. }
        | Event::LateResult { effect, .. }
        | Event::ReviewOpened { question: Question::UnknownOutcome { effect, .. }, .. } => {
            [Some(*effect), None]
        }
        _ => [None, None],
    };
    effects.into_iter().flatten()
}

/// The number stands for the layout, which may change within one version of the package.
fn seal_of(json: &str) -> String {
    format!("{} {FORMAT_VERSION} 6 {:x}", env!("CARGO_PKG_VERSION"), xxh3_128(json.as_bytes()))
}
