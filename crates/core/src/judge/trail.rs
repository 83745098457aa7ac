//! What has been said and done in a run, in bounded memory and with no credential.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Voice, Weight};
use crate::json::Json;
use crate::ledger::Fingerprint;
use crate::loops::text::ends;
use crate::privacy::Credentials;

const MOST_STEPS: usize = 80;
const MOST_WORDS: usize = 32;
/// So many of the latest steps are kept, whatever they did.
const RECENT_STEPS: usize = 40;
/// How far back a repeat of a step is looked for.
const LONGEST_CYCLE: usize = 4;
const MOST_ARGUMENTS: usize = 12;
const NAME_BYTES: usize = 64;
/// What an entry takes besides its texts.
const LINE_BYTES: usize = 64;
/// How much is kept of a text. A question shows less, so no redacted value is cut before it is hidden.
pub(super) const WORDS_BYTES: usize = 6_400;
pub(super) const STEP_BYTES: usize = 1_600;
/// How far beyond a cut a credential may begin or end, as a private key does.
const LONGEST_CREDENTIAL: usize = 4_096;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Trail {
    /// Shared, since a gateway keeps a copy for each request.
    entries: VecDeque<Arc<Entry>>,
    numbered: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// From 1. Those that are gone leave gaps.
    pub number: usize,
    pub position: usize,
    /// Whether a question has shown it as it is now.
    pub is_seen: bool,
    pub body: Body,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Body {
    Words(Voice, Arc<str>),
    Step(Step),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    id: Fingerprint,
    pub fingerprint: Fingerprint,
    pub tool: String,
    pub arguments: Arc<[(String, String)]>,
    pub weight: Weight,
    pub thought: Arc<str>,
    pub result: Option<(Arc<str>, bool)>,
    /// How often it has come with this very result.
    pub times: usize,
    credentials: Credentials,
}

impl Step {
    pub fn new(id: &str, tool: &str, arguments: &str, weight: Weight, thought: &str) -> Self {
        let credentials = Credentials::of(arguments);
        let members =
            serde_json::from_str::<BTreeMap<String, &RawValue>>(arguments).map(|members| {
                let text = |value: &RawValue| {
                    Json::from_text(value.get()).ok().map(|it| it.as_prose().into())
                };
                Vec::from_iter(members.into_iter().filter_map(|(name, it)| Some((name, text(it)?))))
            });
        let members = members.unwrap_or_else(|_| vec![("input".into(), arguments.to_owned())]);
        let kept_member = |(name, value): (String, String)| {
            let value = if Credentials::is_one(&name, &value) { "[secret]" } else { &value };
            (kept(&name, NAME_BYTES, credentials), kept(value, STEP_BYTES, credentials))
        };
        Self {
            id: Fingerprint::of(&[id]),
            fingerprint: Fingerprint::of(&[tool, arguments]),
            tool: kept(tool, NAME_BYTES, credentials),
            arguments: members.into_iter().take(MOST_ARGUMENTS).map(kept_member).collect(),
            weight,
            thought: kept(thought, STEP_BYTES, credentials).into(),
            result: None,
            times: 1,
            credentials,
        }
    }
}

impl Entry {
    pub fn step(&self) -> Option<&Step> {
        if let Body::Step(step) = &self.body { Some(step) } else { None }
    }

    pub fn words_of(&self, voice: Voice) -> Option<&str> {
        match &self.body {
            Body::Words(by, text) if *by == voice => Some(text),
            _ => None,
        }
    }

    pub fn is_a_request(&self) -> bool {
        matches!(self.body, Body::Words(Voice::Person | Voice::Task, _))
    }

    pub fn is_the_agents(&self) -> bool {
        matches!(self.body, Body::Step(_) | Body::Words(Voice::Agent, _))
    }

    fn bytes(&self) -> usize {
        match &self.body {
            Body::Words(_, text) => text.len(),
            Body::Step(Step { arguments, thought, result, .. }) => {
                let arguments = arguments.iter().map(|(name, value)| name.len() + value.len());
                arguments.sum::<usize>()
                    + thought.len()
                    + result.as_ref().map_or(0, |it| it.0.len())
            }
        }
    }
}

impl Trail {
    /// Oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.entries.iter().map(Arc::as_ref)
    }

    /// Roughly how long a record of all of it would be.
    pub fn bytes(&self) -> usize {
        self.entries().map(|entry| LINE_BYTES + entry.bytes()).sum()
    }

    pub fn unseen(&self) -> impl Iterator<Item = &Entry> {
        self.entries().filter(|entry| !entry.is_seen)
    }

    pub fn mark_seen(&mut self) {
        let unseen = self.entries.iter_mut().filter(|entry| !entry.is_seen);
        unseen.for_each(|entry| Arc::make_mut(entry).is_seen = true);
    }

    /// Takes the last of the agent's standing instructions for its task, and says whether there are any.
    pub fn take_rules_for_the_task(&mut self) -> bool {
        let last = self.entries.iter_mut().rfind(|it| it.words_of(Voice::Rules).is_some());
        let Some(Body::Words(by, _)) = last.map(|it| &mut Arc::make_mut(it).body) else {
            return false;
        };
        *by = Voice::Task;
        true
    }

    /// Whether the latest steps have this call, with no change made since.
    pub fn has_just_had(&self, call: Fingerprint) -> bool {
        self.latest_reads(self.entries.len()).any(|(_, step)| step.fingerprint == call)
    }

    pub fn add(&mut self, position: usize, body: Body) {
        self.numbered += 1;
        self.entries
            .push_back(Entry { number: self.numbered, position, is_seen: false, body }.into());
        let places = |of_steps: bool| {
            let all = self.entries().enumerate();
            Vec::from_iter(all.filter(|(_, it)| it.step().is_some() == of_steps))
        };
        let (steps, words) = (places(true), places(false));
        let least = if steps.len() > MOST_STEPS {
            let older = &steps[..steps.len() - RECENT_STEPS];
            older.iter().min_by_key(|(_, it)| (!it.is_seen, it.step().map(|step| step.weight)))
        } else if words.len() > MOST_WORDS {
            // The opening sets the task, and any word of a person's may be an instruction.
            let older = &words[3..words.len() - 8];
            older.iter().min_by_key(|(_, it)| it.words_of(Voice::Person).is_some())
        } else {
            None
        };
        if let Some(&(place, _)) = least {
            self.entries.remove(place);
        }
    }

    /// Gives a result to the earliest call of the latest turns that has this id and awaits one.
    pub fn answer(&mut self, id: &str, text: &str, failed: bool) {
        let id = Fingerprint::of(&[id]);
        let steps =
            self.entries.iter().enumerate().rev().map_while(|(at, it)| Some((at, it.step()?)));
        let awaiting = steps.filter(|(_, step)| step.id == id && step.result.is_none());
        let Some((place, step)) = awaiting.last() else { return };
        let result = Some((kept(text, STEP_BYTES, step.credentials).into(), failed));
        let is_it = |(_, earlier): &(usize, &Step)| {
            earlier.fingerprint == step.fingerprint && earlier.result == result
        };
        let earlier = self.latest_reads(place).find(is_it).map(|(at, _)| at);
        let position = self.entries[place].position;
        let changed = match earlier.filter(|_| place + 1 == self.entries.len()) {
            Some(earlier) => {
                self.entries.pop_back();
                self.numbered -= 1;
                earlier
            }
            None => place,
        };
        let entry = Arc::make_mut(&mut self.entries[changed]);
        (entry.position, entry.is_seen) = (position, entry.is_seen && changed == place);
        if let Body::Step(step) = &mut entry.body {
            step.times += usize::from(changed != place);
            step.result = result;
        }
    }

    /// The few steps before `place`, latest first, as far back as none is known to change anything.
    fn latest_reads(&self, place: usize) -> impl Iterator<Item = (usize, &Step)> {
        let earlier = self.entries.iter().enumerate().take(place).rev().take(LONGEST_CYCLE);
        earlier.map_while(|(at, it)| Some((at, it.step().filter(|it| !it.weight.changes())?)))
    }
}

/// Both ends of `text`, in about `bytes`, with no credential and no runs of spaces.
pub(super) fn kept(text: &str, bytes: usize, credentials: Credentials) -> String {
    let masked = credentials.masked(&clipped(text.trim(), bytes + 2 * LONGEST_CREDENTIAL));
    let words = masked.split([' ', '\t', '\r']).filter(|word| !word.is_empty());
    clipped(&Vec::from_iter(words).join(" "), bytes)
}

/// Both ends of `text`, in about `bytes`.
pub(super) fn clipped(text: &str, bytes: usize) -> String {
    match ends(text, bytes / 2) {
        [start, middle, end] if middle.len() > " … ".len() => format!("{start} … {end}"),
        _ => text.into(),
    }
}
