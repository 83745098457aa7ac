//! A run's early events in brief, so that joining a long run need not read them all.
//!
//! A snapshot is derived from the ledger, and may be thrown away at any time. It leaves out steps,
//! and effects that are over and that nothing else refers to. Of each such effect it keeps just
//! enough to tell when a call may concern it, and the whole ledger is read to judge that call.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::recall::{self, Bookmark, RECALLED_TURNS};
use super::{Call, Declaration, Effect, EffectId, EffectState, Intent, Journal};
use crate::ledger::{Chain, Digest, Entry, Event, FORMAT_VERSION, RunId};
use crate::reviews::Question;
use crate::standing::Standing;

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
    /// Those of the alarms that may go on.
    pub(super) standing: Standing,
    /// In the order of their ids.
    pub(super) effects: Vec<Trace>,
}

/// An effect's id, a print of its tool and arguments, a short one of each of its call ids and
/// arguments, and whether it stands. Two prints that collide cost only a reading of the whole
/// ledger, or a skipped number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Trace(EffectId, u64, Vec<u32>, bool);

impl Omitted {
    pub(super) fn has_call_id(&self, call_id: &str) -> bool {
        self.has(print_of_id(call_id))
    }

    /// Whether an effect of the call's tool may have had the same value for this argument.
    pub(super) fn has_argument(&self, call: &Call, name: &str) -> bool {
        let mut members = members_of(call).filter(|member| member.0 == name);
        members.any(|member| self.has(print_of_argument(&call.tool, member)))
    }

    fn has(&self, wanted: u32) -> bool {
        self.effects.iter().any(|Trace(_, _, prints, _)| prints.contains(&wanted))
    }

    /// The effects that have this identity if their tool has no `key` and nothing `volatile`,
    /// oldest first, each with whether it stands.
    pub(super) fn namesakes(&self, identity: Digest) -> impl Iterator<Item = (EffectId, bool)> {
        let same = self.effects.iter().filter(move |trace| trace.1 == print(identity));
        same.map(|&Trace(id, _, _, stands)| (id, stands))
    }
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
        let omitted = &self.omitted.effects;
        mentions(event).all(|id| omitted.binary_search_by_key(&id, |trace| trace.0).is_err())
    }

    /// A later snapshot, if one is due. `tail` is every event after this one, each with the chain
    /// before it, and `journal` and `bookmark` are what they all add up to.
    ///
    /// It stops short of the calls that the loop detector recalls, so those come from the ledger.
    pub(super) fn advance(
        self,
        mut tail: Vec<(Chain, Entry)>,
        journal: &Journal,
        bookmark: Bookmark,
    ) -> Option<Self> {
        let mut calls = (0..tail.len()).rev().filter(|&at| recall::ends_a_call(&tail[at].1.event));
        let cut = calls.nth(RECALLED_TURNS - 1)?;
        calls.nth(STRIDE - 1)?;
        let recent = tail.split_off(cut);
        let Self { mut kept, mut omitted, .. } = self;
        tail.iter().for_each(|(_, entry)| omitted.standing.apply(&entry.event));
        kept.extend(tail.into_iter().map(|(_, entry)| entry));
        let recalled = still_recalled(&kept, &recent);

        let entangled = kept.iter().filter(|entry| plain_use(&entry.event).is_none());
        let needed = entangled
            .chain(recalled.iter().map(|&place| &kept[place]))
            .chain(recent.iter().map(|(_, entry)| entry));
        let needed: HashSet<_> = needed.flat_map(|entry| mentions(&entry.event)).collect();
        let spent = journal.effects().iter().filter(|it| is_over(it) && !needed.contains(&it.id()));
        let mut traces: BTreeMap<_, _> = spent.map(|it| (it.id(), trace(it))).collect();
        let mut places = 0..;
        kept.retain(|Entry { event, .. }| {
            if places.next().is_some_and(|place| recalled.contains(&place)) {
                return true;
            }
            let trace =
                plain_use(event).and_then(|(id, call_id)| Some((traces.get_mut(&id)?, call_id)));
            match (event, trace) {
                (Event::AlarmRaised(_), _) => omitted.alarms += 1,
                // An emulator is reminded of the results that it made up.
                (Event::StepTaken(step), _) if !step.emulated => omitted.calls += 1,
                (Event::CallRefused { .. }, _) => omitted.calls += 1,
                (Event::EffectEnded { .. }, Some(_))
                | (Event::TaskBegan {} | Event::Skipped { .. }, _) => {}
                (_, Some((trace, call_id))) => {
                    omitted.calls += 1;
                    trace.2.extend(call_id.map(print_of_id));
                }
                (_, None) => return true,
            }
            false
        });
        omitted.effects.extend(traces.into_values());
        omitted.effects.sort_by_key(|trace| trace.0);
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
fn is_over(effect: &Effect) -> bool {
    effect.delivered || matches!(effect.state, EffectState::Failed | EffectState::NotApplied)
}

fn trace(effect: &Effect) -> Trace {
    let call = effect.intent.call();
    let prints = members_of(&call).map(|member| print_of_argument(&call.tool, member)).collect();
    let identity = Declaration::new(&call.tool).identity(&call.arguments);
    Trace(effect.id(), print(identity), prints, effect.stands())
}

/// Its arguments as they are spelled, and as they are converted.
fn members_of(call: &Call) -> impl Iterator<Item = (&str, &str)> {
    call.arguments.members().chain(call.received.iter().flat_map(|it| it.values.members()))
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

fn seal_of(json: &str) -> String {
    Digest::of_fields([env!("CARGO_PKG_VERSION"), &FORMAT_VERSION.to_string(), json]).to_string()
}

fn print_of_id(call_id: &str) -> u32 {
    print(Digest::of_fields([call_id])) as u32
}

fn print_of_argument(tool: &str, (name, value): (&str, &str)) -> u32 {
    print(Digest::of_fields([tool, name, value])) as u32
}

fn print(digest: Digest) -> u64 {
    digest.0[..8].iter().fold(0, |print, &byte| print << 8 | u64::from(byte))
}
