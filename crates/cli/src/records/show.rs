//! `leeway show`.

use std::fmt::Display;
use std::io::Write;

use anstyle::Style;
use leeway::control::OrderKind;
use leeway::effects::EffectId;
use leeway::ledger::{Entry, Event};
use leeway::reviews::Ruling;
use leeway::rules::{RuleMatch, Then};
use leeway::{Arguments, Outcome, RunId, Supervisor};

use super::effects::Effects;
use super::words::{self, BRIEF, brief};
use crate::terminal::{BAD, BOLD, DIM, GOOD, WARNING, count, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id
    run: RunId,
    /// Show arguments and results in full
    #[arg(long)]
    full: bool,
    /// Print a line of JSON for each event
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, supervisor: &Supervisor, out: &mut impl Write) -> anyhow::Result<()> {
    let info = supervisor.run_info(&args.run)?;
    if args.json {
        return each_entry(supervisor, &args.run, |entry| super::write_json(out, entry));
    }
    let summary = &info.summary;
    let state = supervisor.state_of(&info);
    let counts = [
        (summary.attempts, "attempt"),
        (summary.calls, "call"),
        (summary.effects, "effect"),
        (summary.alarms, "alarm"),
    ];
    let counts = counts.map(|(number, noun)| count(number, noun)).join(", ");
    writeln!(
        out,
        "{BOLD}{}{BOLD:#} is {}: {counts}",
        plain(args.run.as_str()),
        words::state(state)
    )?;
    if let Some(goal) = &summary.goal {
        writeln!(out, "Goal: {}", plain(goal))?;
    }
    if !summary.labels.is_empty() {
        writeln!(out, "Labels: {}", words::labels(&summary.labels))?;
    }

    let most = if args.full { usize::MAX } else { BRIEF };
    let mut story = Story { effects: Effects::new(args.run.clone()), attempt: 0, most };
    let mut last_day = String::new();
    each_entry(supervisor, &args.run, |entry| {
        story.attempt += u64::from(matches!(entry.event, Event::AttemptStarted { .. }));
        story.effects.apply(entry);
        let Some((style, label, text)) = story.tell(&entry.event) else { return Ok(()) };
        let (day, time) = words::day_and_time(entry.at);
        if day != last_day {
            writeln!(out, "\n{DIM}{day}{DIM:#}")?;
            last_day = day;
        }
        Ok(writeln!(out, "{DIM}{time}{DIM:#}  {style}{label:<10}{style:#}  {text}")?)
    })?;
    let concerns = words::concerns(summary, state);
    if !concerns.is_empty() {
        writeln!(out, "\n{WARNING}It has {concerns}: see `leeway review list`.{WARNING:#}")?;
    }
    if let Some(halt) = supervisor.last_known_orders().halt(&args.run, &summary.labels) {
        let order = plain(&format!("order {}: {}", halt.order.number, halt.order));
        writeln!(out, "\n{WARNING}It is {} by {order}{WARNING:#}", halt.code())?;
    }
    Ok(())
}

/// Prints each event as it is read, since a run may not fit in memory.
fn each_entry(
    supervisor: &Supervisor,
    run: &RunId,
    mut print: impl FnMut(&Entry) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut printed = Ok(());
    supervisor.each_entry(run, |entry| {
        if printed.is_ok() {
            printed = print(&entry);
        }
    })?;
    printed
}

/// Puts events in words, by what the run knew when each happened.
struct Story {
    effects: Effects,
    attempt: u64,
    most: usize,
}

type StyledLine = (Style, String, String);

impl Story {
    fn tell(&self, event: &Event) -> Option<StyledLine> {
        let line = |style, label: &str, text| Some((style, label.to_owned(), text));
        let normal = Style::new();
        let attempt = self.attempt;
        match event {
            Event::AttemptStarted { worker, .. } => {
                line(BOLD, "opened", format!("attempt {attempt}, by {}", self.quote(&worker.name)))
            }
            Event::AttemptEnded {} => line(BOLD, "closed", format!("attempt {attempt}")),
            Event::PersonSpoke {} => line(normal, "person", "gave new instructions".into()),
            Event::MessageReceived { id } => {
                line(normal, "person", format!("sent message {}", self.quote(id)))
            }
            Event::ContextCompacted {} => line(normal, "compacted", "the earlier messages".into()),
            Event::TaskBegan {} => line(normal, "task", "the runtime began a new one".into()),
            Event::Skipped { name } => {
                line(DIM, "skipped", format!("{}, an event of a newer Leeway", self.quote(name)))
            }
            Event::StepTaken(step) => {
                let call = self.call(&step.tool, &step.arguments);
                let ending = self.ending(&step.outcome);
                let label = if step.emulated { "emulated" } else { "read" };
                line(normal, label, format!("{call} {ending}"))
            }
            Event::CallRefused { tool, arguments, code } => {
                line(BAD, "refused", format!("{}: {}", self.call(tool, arguments), plain(code)))
            }
            Event::AlarmRaised(alarm) => line(
                WARNING,
                &format!("{}{}", if alarm.observed { "would " } else { "" }, alarm.level),
                plain(
                    &alarm
                        .evidence
                        .iter()
                        .fold(format!("{}: {}", alarm.kind, alarm.why), |text, it| {
                            format!("{text} {it}")
                        }),
                ),
            ),
            Event::WordsSaid(words) => {
                line(normal, "said", plain(&format!("{}: {}", words.by, words.text)))
            }
            Event::JudgeAsked(asked) => line(normal, "judge", asked.to_string()),
            Event::JudgeAnswered(opinion) => {
                line(normal, "judge", plain(&opinion.finding.to_string()))
            }
            Event::JudgeHeeded(_) => line(normal, "judge", "Its answer reached the agent".into()),
            Event::EffectStarted(intent) => {
                let kind = intent.kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
                let call = self.call(&intent.tool, &intent.arguments);
                line(normal, "started", format!("effect {}, {call}{kind}", intent.effect))
            }
            Event::EffectEnded { effect, outcome } => {
                let (style, label) = match outcome {
                    Outcome::Done(_) => (GOOD, "done"),
                    _ if self.effects.is_unknown(*effect) => (BAD, "unknown"),
                    _ => (WARNING, "failed"),
                };
                line(style, label, self.about(*effect, &self.ending(outcome)))
            }
            Event::EffectReplayed { effect, .. } => {
                line(GOOD, "replayed", self.about(*effect, "was not run again"))
            }
            Event::EffectReconciled { effect, outcome } => {
                line(GOOD, "reconciled", self.about(*effect, &self.ending(outcome)))
            }
            Event::CompensationStarted { effect } => {
                line(normal, "undoing", self.about(*effect, "is being undone"))
            }
            Event::CompensationEnded { effect, outcome } => match outcome.error() {
                None => line(GOOD, "undone", self.about(*effect, "was undone")),
                Some(why) => line(
                    BAD,
                    "not undone",
                    self.about(*effect, &format!("stands: {}", self.quote(why))),
                ),
            },
            Event::LateResult { effect, outcome } => {
                line(WARNING, "late", self.about(*effect, &self.ending(outcome)))
            }
            Event::ReviewOpened { review, question } => line(
                WARNING,
                "asked",
                format!("review {}, {}", review.0, plain(&question.to_string())),
            ),
            Event::ReviewDecided { review, ruling } => {
                line(GOOD, "decided", format!("review {}, {}", review.0, self.ruling(ruling)))
            }
            Event::ReviewEndorsed { review, ruling } => {
                let ruling = self.ruling(ruling);
                line(
                    WARNING,
                    "endorsed",
                    format!("review {}, {ruling}; it needs more people", review.0),
                )
            }
            Event::ReviewEscalated { review, role, .. } => {
                line(WARNING, "escalated", format!("review {}, to {}", review.0, self.quote(role)))
            }
            Event::RequirementsChanged { review, requirements } => {
                let needs: Vec<_> = requirements.iter().map(|it| self.quote(it)).collect();
                let needs = if needs.is_empty() { "1 person".into() } else { needs.join(" and ") };
                line(WARNING, "changed", format!("review {} now needs {needs}", review.0))
            }
            Event::DecisionDismissed { review, by, why } => {
                let by = format!("by {}{}", self.quote(by), self.reason(why.as_deref()));
                line(WARNING, "dismissed", format!("the answer to review {}, {by}", review.0))
            }
            Event::ReviewExpired { review } => {
                line(WARNING, "expired", format!("review {}", review.0))
            }
            Event::TurnRelayed(turn) => {
                let about = if turn.estimated { "about " } else { "" };
                let tokens = turn
                    .tokens
                    .map_or("no reply".into(), |it| about.to_owned() + &count(it, "token"));
                let failure =
                    turn.failure.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
                let tools: String =
                    turn.calls.iter().map(|it| format!(", after {}", it.tool)).collect();
                line(normal, "turn", plain(&format!("{}: {tokens}{failure}{tools}", turn.model)))
            }
            Event::GoalSet(goal) => line(normal, "goal", plain(&goal.to_string())),
            Event::GoalChecked(check) => line(normal, "checked", plain(&check.to_string())),
            Event::TeamSpoke(turn) => line(normal, "team", plain(&turn.to_string())),
            Event::LabelsSet { labels } => line(normal, "labelled", words::labels(labels)),
            Event::RuleMatched(RuleMatch { rule, tool, then, why, observed, .. }) => {
                let (style, label, did) = match (observed, then) {
                    (true, Then::Ask) => (WARNING, "observed", "would ask about"),
                    (true, _) => (WARNING, "observed", "would deny"),
                    (false, Then::Ask) => (WARNING, "rule", "asks about"),
                    (false, _) => (BAD, "rule", "denies"),
                };
                line(style, label, plain(&format!("{rule} {did} {tool}: {why}")))
            }
            Event::CallRepeated(repeat) => {
                let first = format!("effect {} of run {}", repeat.effect, repeat.run);
                line(
                    GOOD,
                    "replayed",
                    plain(&format!("{} was not run again after {first}", repeat.tool)),
                )
            }
            Event::RunErased(erasure) => line(WARNING, "erased", plain(&erasure.to_string())),
            Event::RedactionSet(redacted) => line(normal, "redacts", plain(&redacted.to_string())),
            Event::OrderHeard(heard) => {
                let (style, label) = match heard.order.kind {
                    OrderKind::Pause => (WARNING, "paused"),
                    OrderKind::Stop => (BAD, "stopped"),
                    _ => (normal, "told"),
                };
                line(
                    style,
                    label,
                    format!("order {}, {}", heard.order.number, self.quote(&heard.order)),
                )
            }
            Event::ToolsOffered { .. }
            | Event::AgentSeen(_)
            | Event::MoneySpent(_)
            | Event::DecisionUsed { .. }
            | Event::CallConverted { .. } => None,
            other => line(normal, "event", self.quote(serde_json::to_string(other).ok()?)),
        }
    }

    fn ruling(&self, Ruling { decision, by, why, channel, .. }: &Ruling) -> String {
        let through = channel.map(|channel| format!(" through {channel}")).unwrap_or_default();
        let said = decision.message().map(|text| format!(", \"{}\"", self.quote(text)));
        let more = said.unwrap_or_default() + &self.reason(why.as_deref());
        format!("by {}{through}: {}{more}", self.quote(by), self.quote(decision))
    }

    fn reason(&self, why: Option<&str>) -> String {
        why.map(|why| format!(" ({})", self.quote(why))).unwrap_or_default()
    }

    fn about(&self, id: EffectId, news: &str) -> String {
        format!("effect {id}, {} {news}", self.quote(self.effects.tool(id)))
    }

    fn call(&self, tool: &str, arguments: &Arguments) -> String {
        format!("{} {}", self.quote(tool), self.quote(arguments))
    }

    fn ending(&self, outcome: &Outcome) -> String {
        let why = self.quote(outcome.error().unwrap_or_default());
        match outcome {
            Outcome::Done(result) => format!("returned {}", self.quote(result)),
            Outcome::NotApplied(_) => format!("changed nothing: {why}"),
            Outcome::Failed(_) => format!("failed: {why}"),
            _ => format!("gave no answer: {why}"),
        }
    }

    fn quote(&self, text: impl Display) -> String {
        brief(text, self.most)
    }
}
