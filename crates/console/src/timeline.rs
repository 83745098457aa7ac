//! A run's events as a person reads them: each call with its result, and what repeats marked.

use std::borrow::Cow;
use std::collections::HashMap;

use leeway::Outcome;
use leeway::drift::{Checked, NodeId};
use leeway::effects::EffectId;
use leeway::ledger::{Entry, Event, Fingerprint, Timestamp};
use leeway::loops::Alarm;
use leeway::reviews::{ReviewNumber, Ruling};
use leeway::rules::{RuleMatch, Then};

/// How many of the gateway's turns back the start of a loop is looked for.
const LONGEST_LOOP: usize = 256;

#[derive(Default)]
pub(crate) struct Timeline<'a> {
    pub rows: Vec<(Timestamp, Row<'a>)>,
    /// The tokens of each turn or check that has a count, and whether that is an estimate.
    pub tokens: Vec<(u64, bool)>,
    pub checks: Vec<&'a Checked>,
    calls: usize,
    /// The number and the result of the latest call with each fingerprint.
    seen: HashMap<Fingerprint, (usize, Fingerprint)>,
    /// Each gateway turn's count of messages, and how many calls came before it.
    turns: Vec<(usize, usize)>,
    /// The first and the last call of each loop.
    loops: Vec<(usize, usize)>,
    /// The row of each effect's latest start.
    started: HashMap<EffectId, usize>,
}

pub(crate) enum Row<'a> {
    Call(CallRow<'a>),
    Alarm(&'a Alarm),
    Review(ReviewNumber, String),
    Remark(String),
}

#[derive(Clone, Default)]
pub(crate) struct CallRow<'a> {
    /// From 1.
    pub number: usize,
    pub tool: &'a str,
    pub arguments: Option<&'a str>,
    pub result: Option<Cow<'a, str>>,
    pub status: CallStatus,
    pub effect: Option<EffectId>,
    /// Whether it lies between the start of a loop and an alarm about it.
    pub is_in_loop: bool,
    /// The latest earlier call with its tool and arguments, and whether that had the very same result.
    earlier: Option<(usize, bool)>,
    /// That call, if it had the same result, or one that the detector took for the same.
    pub repeats: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum CallStatus {
    #[default]
    Done,
    Unfinished,
    Failed,
    Refused,
    Replayed,
    Emulated,
}

/// One goal of a run, and its checks.
pub(crate) struct GoalSummary<'a> {
    pub first: &'a Checked,
    pub last: &'a Checked,
    pub checks: usize,
    pub drifts: usize,
    pub children: Vec<NodeId>,
}

impl<'a> Timeline<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let mut timeline = Self::default();
        entries.iter().for_each(|entry| timeline.add(entry.at, &entry.event));
        timeline.mark_loops();
        timeline
    }

    pub fn goals(&self) -> HashMap<NodeId, GoalSummary<'a>> {
        let mut goals = HashMap::<NodeId, GoalSummary<'a>>::new();
        for &check in &self.checks {
            let new = GoalSummary {
                first: check,
                last: check,
                checks: 0,
                drifts: 0,
                children: Vec::new(),
            };
            let goal = goals.entry(check.node).or_insert(new);
            goal.last = check;
            goal.checks += 1;
            goal.drifts += usize::from(check.verdict.drifting);
        }
        for check in &self.checks {
            if let Some(under) = check.under.filter(|under| under.0 < check.node.0)
                && let Some(parent) = goals.get_mut(&under)
            {
                parent.children.push(check.node);
            }
        }
        goals
    }

    fn add(&mut self, at: Timestamp, event: &'a Event) {
        let row = match event {
            Event::StepTaken(step) => {
                let mut call = self.call(&step.tool, Some(step.arguments.json().text()));
                self.end(&mut call, &step.outcome);
                if step.emulated {
                    call.status = CallStatus::Emulated;
                }
                Row::Call(call)
            }
            Event::CallRefused { tool, arguments, code } => {
                let call = self.call(tool, Some(arguments.json().text()));
                Row::Call(CallRow {
                    result: Some(code.into()),
                    status: CallStatus::Refused,
                    ..call
                })
            }
            Event::EffectStarted(intent) => {
                self.started.insert(intent.effect, self.rows.len());
                let call = self.call(&intent.tool, Some(intent.arguments.json().text()));
                Row::Call(CallRow {
                    effect: Some(intent.effect),
                    status: CallStatus::Unfinished,
                    ..call
                })
            }
            Event::EffectEnded { effect, outcome } => {
                if let Some((place, mut call)) = self.start_of(*effect) {
                    self.end(&mut call, outcome);
                    self.rows[place].1 = Row::Call(call);
                }
                return;
            }
            Event::EffectReplayed { effect, .. } => {
                let Some((_, call)) = self.start_of(*effect) else { return };
                let number = self.call(call.tool, None).number;
                Row::Call(CallRow { number, status: CallStatus::Replayed, earlier: None, ..call })
            }
            Event::CallRepeated(repeat) => {
                let call = self.call(&repeat.tool, None);
                let result = format!("That of effect {} in run {}", repeat.effect, repeat.run);
                let result = Some(result.into());
                Row::Call(CallRow { result, status: CallStatus::Replayed, ..call })
            }
            Event::TurnRelayed(turn) => {
                self.tokens.extend(turn.tokens.map(|tokens| (tokens, turn.estimated)));
                self.turns.push((turn.messages, self.calls));
                for seen in &turn.calls {
                    let mut call = self.call(&seen.tool, seen.arguments.as_deref());
                    call.result = seen.result.as_deref().map(Into::into);
                    self.compare(&mut call, seen.fingerprint, seen.result_fingerprint);
                    call.status = if seen.failed { CallStatus::Failed } else { CallStatus::Done };
                    self.rows.push((at, Row::Call(call)));
                }
                if let Some(began) = turn.loop_began {
                    self.note_loop(began, turn.messages.saturating_sub(1));
                }
                return;
            }
            Event::AlarmRaised(alarm) => {
                if alarm.is_about_a_loop() {
                    self.note_loop(alarm.began, alarm.message);
                }
                Row::Alarm(alarm)
            }
            Event::GoalChecked(check) => {
                self.checks.push(check);
                self.tokens.extend(check.tokens.map(|tokens| (tokens, false)));
                Row::Remark(format!("Checked {check}"))
            }
            Event::ReviewOpened { review, question } => {
                Row::Review(*review, format!("opened: {question}"))
            }
            Event::ReviewDecided { review, ruling } => {
                Row::Review(*review, format!("decided {}", answer(ruling)))
            }
            Event::ReviewEndorsed { review, ruling } => {
                Row::Review(*review, format!("endorsed {}; it needs more people", answer(ruling)))
            }
            Event::ReviewEscalated { review, role, .. } => {
                Row::Review(*review, format!("escalated to {role}"))
            }
            Event::RequirementsChanged { review, requirements } => {
                let needs: Vec<_> = requirements.iter().map(ToString::to_string).collect();
                let needs = if needs.is_empty() { "1 person".into() } else { needs.join(" and ") };
                Row::Review(*review, format!("now needs {needs}"))
            }
            Event::DecisionDismissed { review, by, why } => {
                let why = reason(why.as_deref());
                Row::Review(*review, format!("had its answer dismissed by {by}{why}"))
            }
            Event::ReviewExpired { review } => Row::Review(*review, "expired".into()),
            other => match remark(other) {
                Some(text) => Row::Remark(text),
                None => return,
            },
        };
        self.rows.push((at, row));
    }

    fn call(&mut self, tool: &'a str, arguments: Option<&'a str>) -> CallRow<'a> {
        self.calls += 1;
        CallRow { number: self.calls, tool, arguments, ..CallRow::default() }
    }

    fn end(&mut self, call: &mut CallRow<'a>, outcome: &'a Outcome) {
        let result = prose(outcome);
        let fingerprint = Fingerprint::of(&[call.tool, call.arguments.unwrap_or_default()]);
        self.compare(call, fingerprint, Fingerprint::of(&[&result]));
        call.status = if outcome.error().is_some() { CallStatus::Failed } else { CallStatus::Done };
        call.result = Some(result);
    }

    fn compare(&mut self, call: &mut CallRow<'a>, fingerprint: Fingerprint, result: Fingerprint) {
        let earlier = self.seen.insert(fingerprint, (call.number, result));
        call.earlier = earlier.map(|(number, then)| (number, then == result));
    }

    /// The gateway places an alarm by messages. The other ways in do so by turns, which are taken
    /// here for one call each.
    fn note_loop(&mut self, began: usize, reached: usize) {
        let turns = self.turns.iter().rev().take(LONGEST_LOOP).take_while(|it| it.0 > began);
        let by_count = self.calls.saturating_sub(reached.saturating_sub(began));
        let first = turns.last().map_or(by_count, |turn| turn.1 + 1);
        if began < reached {
            self.loops.push((first, self.calls));
        }
    }

    fn mark_loops(&mut self) {
        let mut start = usize::MAX;
        for (_, row) in self.rows.iter_mut().rev() {
            let Row::Call(call) = row else { continue };
            while let Some((first, _)) = self.loops.pop_if(|(_, last)| *last >= call.number) {
                start = start.min(first);
            }
            call.is_in_loop = call.number >= start;
            let repeated = call.earlier.filter(|&(number, is_same)| is_same || number >= start);
            call.repeats = repeated.map(|(number, _)| number);
        }
    }

    fn start_of(&self, effect: EffectId) -> Option<(usize, CallRow<'a>)> {
        let place = *self.started.get(&effect)?;
        let Row::Call(call) = &self.rows[place].1 else { return None };
        Some((place, call.clone()))
    }
}

/// A result, or what went wrong.
pub(crate) fn prose(outcome: &Outcome) -> Cow<'_, str> {
    match outcome {
        Outcome::Done(result) => result.as_prose(),
        other => other.error().unwrap_or_default().into(),
    }
}

fn answer(Ruling { decision, by, why, channel, .. }: &Ruling) -> String {
    let through = channel.map(|channel| format!(" through {channel}")).unwrap_or_default();
    format!("by {by}{through}: {decision}{}", reason(why.as_deref()))
}

fn reason(why: Option<&str>) -> String {
    why.map(|why| format!(" ({why})")).unwrap_or_default()
}

fn remark(event: &Event) -> Option<String> {
    Some(match event {
        Event::AttemptStarted { worker, .. } => format!("Opened by {}", worker.name),
        Event::AttemptEnded {} => "Closed".into(),
        Event::PersonSpoke {} => "A person spoke".into(),
        Event::MessageReceived { id } => format!("A person's message {id} came"),
        Event::ContextCompacted {} => "Earlier messages were compacted".into(),
        Event::TaskBegan {} => "The runtime began a new task".into(),
        Event::Skipped { name } => format!("Skipped an event of a newer Leeway: {name}"),
        Event::LabelsSet { labels } => {
            let labels: Vec<_> = labels.iter().map(|(name, it)| format!("{name}={it}")).collect();
            format!("Labelled {}", labels.join(", "))
        }
        Event::RuleMatched(RuleMatch { rule, tool, then, why, observed, .. }) => {
            let did = match (observed, then) {
                (true, Then::Ask) => "is only observed, and would ask about",
                (true, _) => "is only observed, and would deny",
                (false, Then::Ask) => "asks about",
                (false, _) => "denies",
            };
            format!("The rule {rule} {did} {tool}: {why}")
        }
        Event::RunErased(erasure) => format!("Erased {erasure}"),
        Event::RedactionSet(redacted) => format!("Redacted from here on, in {redacted}"),
        Event::OrderHeard(heard) => format!("Order {}: {}", heard.order.number, heard.order),
        Event::GoalSet(goal) => format!("On a person's word, {goal}"),
        Event::TeamSpoke(turn) => format!("{} ({}): {}", turn.role, turn.reason, turn.position),
        Event::EffectReconciled { effect, outcome } => {
            let found = if outcome.error().is_none() { "happened" } else { "did not happen" };
            format!("Its tool found that effect {effect} {found}")
        }
        Event::CompensationEnded { effect, outcome } => match outcome.error() {
            None => format!("Effect {effect} was undone"),
            Some(why) => format!("Effect {effect} could not be undone: {why}"),
        },
        Event::LateResult { effect, outcome } => {
            format!(
                "A worker that had lost the run reported on effect {effect}: {}",
                prose(outcome)
            )
        }
        _ => return None,
    })
}
