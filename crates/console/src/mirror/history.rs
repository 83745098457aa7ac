//! Alarms, loops and the matches of rules, counted by the hour.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use leeway::ledger::{Event, Timestamp};
use leeway::loops::{Alarm, Level};
use leeway::oversight::{Row, Story};
use leeway::rules::Then;
use leeway::store::RunInfo;
use leeway::{Error, RunId};

use super::{Kept, Scope, Source, View};

pub(crate) const MAX_DAYS: u32 = 90;
pub(super) const HOUR: u64 = 3_600_000;
/// How many of the latest alarms, and of the latest matches, can be listed.
const LATEST: usize = 12;

/// What is counted. Each run adds to these by itself, so its part can be taken away again.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Count {
    /// Alarms that were acted on.
    Alarms(Level),
    ObservedAlarms,
    /// In the hour of a run's latest alarm.
    Runs,
    /// In the hour of a loop's latest alarm, by its highest level. With none, it was only observed.
    Loops(Option<Level>),
    LoopsOf(Arc<str>),
    LoopTokens,
    EstimatedLoopTokens,
    Matches(Arc<str>, Verdict),
}

/// What a rule or a limit did to a call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Denied,
    Asked,
    WouldDeny,
    WouldAsk,
}

#[derive(Clone)]
pub(crate) struct Matched {
    pub rule: Arc<str>,
    pub tool: String,
    pub verdict: Verdict,
}

/// When something happened, in which run, and the place of its row there.
pub(crate) type Place = (Timestamp, RunId, usize);

#[derive(Default)]
pub(crate) struct History {
    hours: BTreeMap<u64, BTreeMap<Count, u128>>,
    alarms: BTreeMap<(Place, usize), Alarm>,
    matches: BTreeMap<(Place, usize), Matched>,
    parts: HashMap<RunId, Part>,
}

/// What one run has added.
#[derive(Default)]
struct Part {
    counts: BTreeMap<(u64, Count), u128>,
    /// The keys of its alarms and its matches.
    listed: Vec<(Place, usize)>,
}

impl History {
    /// Each count from the hour of `since` on, with its hour's start.
    pub(super) fn counts(&self, since: Timestamp) -> impl Iterator<Item = (u64, &Count, u64)> {
        self.hours.range(since.0 / HOUR..).flat_map(|(hour, counts)| {
            counts
                .iter()
                .map(move |(count, &it)| (hour * HOUR, count, it.try_into().unwrap_or(u64::MAX)))
        })
    }

    /// By rule, how often it has come to each verdict.
    pub fn verdicts(&self, since: Timestamp) -> BTreeMap<Arc<str>, BTreeMap<Verdict, u64>> {
        let mut rules = BTreeMap::<_, BTreeMap<_, u64>>::new();
        for (_, count, number) in self.counts(since) {
            if let Count::Matches(rule, verdict) = count {
                *rules.entry(Arc::clone(rule)).or_default().entry(*verdict).or_default() += number;
            }
        }
        rules
    }

    pub fn latest_alarms(&self, since: Timestamp) -> Vec<(Place, Alarm)> {
        latest(&self.alarms, since)
    }

    pub fn latest_matches(&self, since: Timestamp) -> Vec<(Place, Matched)> {
        latest(&self.matches, since)
    }
}

impl View for History {
    const SCOPE: Scope = Scope::Runs;

    fn take(&mut self, run: &RunInfo, source: &Source) -> Result<Kept, Error> {
        let summary = &run.summary;
        let fades_at = summary.updated_at.after(Duration::from_hours(24) * (MAX_DAYS + 1));
        if summary.alarms + summary.rule_matches == 0 || fades_at <= leeway::now() {
            return Ok(Kept::No);
        }
        let story = source.stories.of(run)?;
        self.remove(&run.id);
        let (alarms, matches) = (alarms_in(&story), matches_in(&story));
        let mut part = Part::counting(&story, &alarms, &matches);
        for ((hour, count), number) in &part.counts {
            *self.hours.entry(*hour).or_default().entry(count.clone()).or_default() += number;
        }
        part.list(&mut self.alarms, alarms.into_iter().map(|(place, it)| (place, it.clone())));
        part.list(&mut self.matches, matches.into_iter());
        self.parts.insert(run.id.clone(), part);
        Ok(Kept::Until(Some(fades_at)))
    }

    fn remove(&mut self, run: &RunId) {
        let Some(part) = self.parts.remove(run) else { return };
        for ((hour, count), number) in part.counts {
            let counts = self.hours.entry(hour).or_default();
            let left = counts.remove(&count).unwrap_or(0) - number;
            counts.extend((left > 0).then_some((count, left)));
            if counts.is_empty() {
                self.hours.remove(&hour);
            }
        }
        for key in &part.listed {
            self.alarms.remove(key);
            self.matches.remove(key);
        }
    }
}

impl Part {
    fn counting(story: &Story, alarms: &[(Place, &Alarm)], matches: &[(Place, Matched)]) -> Self {
        let mut part = Self::default();
        let mut add = |at: Timestamp, count, number: u64| {
            *part.counts.entry((at.0 / HOUR, count)).or_default() += u128::from(number);
        };
        for ((at, ..), alarm) in alarms {
            add(
                *at,
                if alarm.observed { Count::ObservedAlarms } else { Count::Alarms(alarm.level) },
                1,
            );
        }
        if let Some(latest) = alarms.iter().map(|((at, ..), _)| *at).max() {
            add(latest, Count::Runs, 1);
        }
        for found in story.loops() {
            add(found.at, Count::Loops((!found.observed).then_some(found.level)), 1);
            found
                .tools
                .iter()
                .for_each(|tool| add(found.at, Count::LoopsOf(tool.as_str().into()), 1));
        }
        for turn in story.turns().iter().filter(|it| it.is_in_loop) {
            let count = if turn.estimated { Count::EstimatedLoopTokens } else { Count::LoopTokens };
            add(turn.at, count, turn.tokens);
        }
        for ((at, ..), it) in matches {
            add(*at, Count::Matches(Arc::clone(&it.rule), it.verdict), 1);
        }
        part
    }

    fn list<T>(
        &mut self,
        list: &mut BTreeMap<(Place, usize), T>,
        things: impl DoubleEndedIterator<Item = (Place, T)>,
    ) {
        // One review may be of several rules, so a number keeps those apart.
        for (number, (place, thing)) in things.rev().take(LATEST).enumerate() {
            self.listed.push((place.clone(), number));
            list.insert((place, number), thing);
        }
    }
}

fn latest<T: Clone>(list: &BTreeMap<(Place, usize), T>, since: Timestamp) -> Vec<(Place, T)> {
    let latest = list.iter().rev().take_while(|((place, _), _)| place.0 >= since).take(LATEST);
    latest.map(|((place, _), thing)| (place.clone(), thing.clone())).collect()
}

fn events_in(story: &Story) -> impl Iterator<Item = (Place, &Event)> {
    story.rows().iter().enumerate().filter_map(|(place, (at, row))| match row {
        Row::Event(event) => Some(((*at, story.journal().run().clone(), place), &**event)),
        _ => None,
    })
}

fn alarms_in(story: &Story) -> Vec<(Place, &Alarm)> {
    let alarms = events_in(story).filter_map(|(place, event)| match event {
        Event::AlarmRaised(alarm) => Some((place, alarm)),
        _ => None,
    });
    alarms.collect()
}

fn matches_in(story: &Story) -> Vec<(Place, Matched)> {
    let mut matches = Vec::new();
    for (place, event) in events_in(story) {
        let mut add = |rule: &str, tool: &str, verdict| {
            matches
                .push((place.clone(), Matched { rule: rule.into(), tool: tool.into(), verdict }));
        };
        match event {
            Event::RuleMatched(it) => add(&it.rule, &it.tool, Verdict::of(it.then, it.observed)),
            Event::ReviewOpened {
                question: leeway::reviews::Question::Approval(approval), ..
            } => {
                approval.rules().for_each(|rule| add(rule, &approval.action.name, Verdict::Asked));
            }
            _ => {}
        }
    }
    matches
}

impl Verdict {
    pub fn of(then: Then, is_observed: bool) -> Self {
        match (then, is_observed) {
            (Then::Ask, false) => Self::Asked,
            (Then::Ask, true) => Self::WouldAsk,
            (_, false) => Self::Denied,
            (_, true) => Self::WouldDeny,
        }
    }
}
