//! The signs of a loop. Each looks at the window, whose newest turn has just ended.

mod attempts;
mod doom;
mod idling;
mod repeats;
mod talk;
mod variants;

pub(super) use doom::{doom_loop, doom_loop_in, identical_turns};
use serde::{Deserialize, Serialize};

use super::fingerprints::Reaction;
use super::gain::Gain;
use super::stall::Stall;
use super::text::{excerpt, head};
use super::waiting::{Timing, WaitEvidence};
use super::window::{StepFingerprint, Turn, Window};
use super::{Alarm, Kind, Level, Settings};

/// How much of a text is kept, until its turn ends, to quote in an alarm.
const QUOTE_BYTES: usize = 512;

type StepSign = fn(&SignInput<'_>, &StepFingerprint, &Quote) -> Option<Finding>;
type TurnSign = fn(&SignInput<'_>) -> Option<Finding>;

/// The most specific signs come first.
const STEP_SIGNS: [StepSign; 6] = [
    repeats::repeated_step,
    repeats::copies_in_one_reply,
    attempts::same_failure,
    variants::old_result,
    variants::one_spot,
    variants::numbered_copies,
];
const TURN_SIGNS: [TurnSign; 6] = [
    talk::empty_replies,
    talk::echo,
    talk::repeated_thought,
    talk::repeated_setback,
    idling::reverification,
    idling::no_progress,
];

/// What a sign has seen, before a level is put to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Finding {
    pub kind: Kind,
    pub evidence: Evidence,
    /// The position of the loop's first turn.
    pub began: usize,
    pub why: String,
    pub advice: String,
    pub tool: Option<String>,
}

/// How sure a finding is, which decides how far the level may rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Evidence {
    /// Healthy work could show the same for ever, so it gets only nudges.
    Doubtful,
    /// Healthy work could show the same for a while. It becomes strong after a long one.
    Weak,
    /// It may be halted soon.
    Strong,
}

/// The start of a step's own text, which is kept only until its turn has been judged.
#[derive(Clone, Debug, Default)]
pub(super) struct Quote {
    pub tool: String,
    pub arguments: String,
    pub result: String,
}

/// What a sign looks at.
pub(super) struct SignInput<'a> {
    pub window: &'a Window,
    pub turn: &'a Turn,
    /// One for each of the turn's steps.
    pub quotes: &'a [Quote],
    pub thought: &'a str,
    pub timing: Timing,
    pub stall: Stall,
    pub settings: &'a Settings,
}

/// The most specific sign that the newest turn shows, of those that are switched on.
pub(super) fn find(input: &SignInput<'_>) -> Option<Finding> {
    let is_watched = |finding: &Finding| input.settings.watches(finding.kind);
    let in_steps = |sign: StepSign| {
        let steps = input.turn.steps.iter().zip(input.quotes);
        let findings =
            steps.filter_map(|(step, quote)| sign(input, step, quote)).filter(is_watched);
        findings.reduce(|best, next| if next.evidence > best.evidence { next } else { best })
    };
    let mut finding = STEP_SIGNS
        .into_iter()
        .find_map(in_steps)
        .or_else(|| TURN_SIGNS.into_iter().find_map(|sign| sign(input).filter(is_watched)))?;
    let tool = input.quotes.first().map_or("", |quote| &quote.tool);
    if finding.evidence == Evidence::Weak
        && input.stall.is_a_long_while(input.settings.thresholds(tool))
    {
        finding.evidence = Evidence::Strong;
    }
    Some(finding)
}

impl Finding {
    pub fn new(
        kind: Kind,
        evidence: Evidence,
        began: usize,
        why: String,
        advice: impl Into<String>,
    ) -> Self {
        Self { kind, evidence, began, why, advice: advice.into(), tool: None }
    }

    pub fn into_alarm(self, level: Level, message: usize) -> Alarm {
        let Self { kind, began, why, advice, tool, .. } = self;
        Alarm { began, tool, ..Alarm::new(message, kind, level, why, advice) }
    }

    fn about(self, quote: &Quote) -> Self {
        Self { tool: Some(quote.tool()), ..self }
    }
}

impl Evidence {
    /// For a turn whose calls are not those of the turns before it. It may be one of a batch,
    /// unless its results show that it is in vain.
    fn of_differing(turn: &Turn) -> Self {
        let is_in_vain = |step: &StepFingerprint| {
            step.gain == Gain::Repeat
                || step.result.tone.failed
                || step.result.finds_nothing
                || step.result.parrots
        };
        if turn.steps.iter().all(is_in_vain) { Self::Weak } else { Self::Doubtful }
    }
}

impl Quote {
    pub fn of_call(tool: &str, arguments: &str) -> Self {
        let [tool, arguments] = [tool, arguments].map(|text| head(text, QUOTE_BYTES).into());
        Self { tool, arguments, result: String::new() }
    }

    pub fn add_result(&mut self, result: &str) {
        self.result = head(result, QUOTE_BYTES).into();
    }

    fn tool(&self) -> String {
        excerpt(&self.tool)
    }

    fn call(&self) -> String {
        format!("`{}`", format!("{} {}", self.tool(), excerpt(&self.arguments)).trim_end())
    }

    fn result(&self) -> String {
        match excerpt(&self.result) {
            result if result.is_empty() => "no output".into(),
            result => format!("“{result}”"),
        }
    }
}

/// The turns from one occurrence of something to the next.
struct Lap<'a> {
    /// The earlier occurrence, and its turn.
    step: &'a StepFingerprint,
    turn: &'a Turn,
    between: Vec<&'a Turn>,
    /// What the agent made of the earlier occurrence.
    reaction: Reaction,
}

impl Lap<'_> {
    fn steps(&self) -> impl Iterator<Item = &StepFingerprint> {
        self.between.iter().flat_map(|turn| &turn.steps)
    }

    /// The evidence that the agent waits, from this lap and from the `step` that closes it. A
    /// failing step is a poll only beside a pause, and a few slow calls do not make a routine a wait.
    fn wait(&self, step: &StepFingerprint) -> WaitEvidence {
        let counts =
            |wait: &WaitEvidence| *wait == WaitEvidence::Paused || !step.result.tone.failed;
        let beside = self.between.iter().map(|turn| turn.wait()).filter(counts);
        let waits = beside.chain([step.wait]);
        let slow = waits.clone().filter(|&wait| wait == WaitEvidence::Slow).count();
        let is_routine = 2 * slow <= self.between.len() && self.between.len() > 2;
        let waits =
            waits.filter(|&wait| !(step.writes || (is_routine && wait == WaitEvidence::Slow)));
        waits.max().unwrap_or_default()
    }

    fn progress(&self) -> usize {
        self.between.iter().filter(|turn| turn.gain.is_progress()).count()
    }
}

/// The laps that lead up to the newest turn, latest first, each opened by a step that `matches`.
/// They end where two occurrences are more than `longest` turns apart.
fn laps<'a>(
    window: &'a Window,
    longest: usize,
    matches: impl Fn(&StepFingerprint) -> bool,
) -> impl Iterator<Item = Lap<'a>> {
    let mut turns = window.turns().skip(1);
    let mut later = window.turns().next();
    std::iter::from_fn(move || {
        let start = turns.clone();
        let (length, (turn, step)) =
            turns.by_ref().take(longest).enumerate().find_map(|(n, turn)| {
                turn.steps.iter().find(|step| matches(step)).map(|step| (n, (turn, step)))
            })?;
        let between: Vec<_> = start.take(length).collect();
        let reaction = between.last().copied().or(later.replace(turn))?.reaction;
        Some(Lap { step, turn, between, reaction })
    })
}
