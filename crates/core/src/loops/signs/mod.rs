//! The signs of a loop. Each looks at the window, whose newest turn has just ended.

mod attempts;
mod idling;
mod repeats;
mod talk;

pub(super) use repeats::{doom_loop, doom_loop_in, identical_turns};

use super::prints::Reaction;
use super::text::excerpt;
use super::window::{Gain, StepPrint, Turn, Window};
use super::{Alarm, Kind, Level, Settings};

/// Evidence of a loop, before a level is put to it.
#[derive(Clone, Debug)]
pub(super) struct Finding {
    pub kind: Kind,
    /// The position of the loop's first turn.
    pub began: usize,
    pub why: String,
    pub advice: String,
    pub tool: Option<String>,
    /// The same evidence could come from healthy work, so the level must not rise on it.
    pub is_doubtful: bool,
}

/// The start of a step's own text, which is kept only until its turn has been judged.
#[derive(Clone, Debug, Default)]
pub(super) struct Quote {
    pub tool: String,
    pub arguments: String,
    pub result: String,
}

/// What a sign looks at.
pub(super) struct Scene<'a> {
    pub window: &'a Window,
    pub turn: &'a Turn,
    /// One for each of the turn's steps.
    pub quotes: &'a [Quote],
    pub thought: &'a str,
    pub settings: &'a Settings,
}

/// The most specific sign that the newest turn shows.
pub(super) fn find(scene: &Scene<'_>) -> Option<Finding> {
    let by_step = |sign: fn(&Scene<'_>, &StepPrint, &Quote) -> Option<Finding>| {
        scene.turn.steps.iter().zip(scene.quotes).find_map(|(step, quote)| sign(scene, step, quote))
    };
    let finding = by_step(repeats::repeated_step)
        .or_else(|| by_step(attempts::same_failure))
        .or_else(|| by_step(attempts::old_result))
        .or_else(|| by_step(attempts::numbered_copies))
        .or_else(|| talk::echo(scene))
        .or_else(|| talk::repeated_thought(scene))
        .or_else(|| talk::repeated_setback(scene))
        .or_else(|| idling::reverification(scene))
        .or_else(|| idling::no_progress(scene))?;
    let may_be_batch = |step: &StepPrint| step.gain == Gain::Idle && step.result.may_acknowledge();
    let steps = &scene.turn.steps;
    Some(Finding { is_doubtful: !steps.is_empty() && steps.iter().all(may_be_batch), ..finding })
}

impl Finding {
    pub fn new(kind: Kind, began: usize, why: String, advice: impl Into<String>) -> Self {
        Self { kind, began, why, advice: advice.into(), tool: None, is_doubtful: false }
    }

    pub fn into_alarm(self, level: Level, message: usize) -> Alarm {
        let Self { kind, began, why, advice, tool, .. } = self;
        Alarm { message, kind, level, why, advice, began, tool, ongoing: false }
    }

    fn about(self, quote: &Quote) -> Self {
        Self { tool: Some(quote.tool()), ..self }
    }
}

impl Quote {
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
    step: &'a StepPrint,
    turn: &'a Turn,
    between: Vec<&'a Turn>,
    /// What the agent made of the earlier occurrence.
    reaction: Reaction,
}

impl Lap<'_> {
    fn progress(&self) -> usize {
        self.between.iter().filter(|turn| turn.gain.is_progress()).count()
    }
}

/// The laps that lead up to the newest turn, latest first, each opened by a step that `matches`.
/// They end where two occurrences are more than `longest` turns apart.
fn laps<'a>(
    window: &'a Window,
    longest: usize,
    matches: impl Fn(&StepPrint) -> bool,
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
