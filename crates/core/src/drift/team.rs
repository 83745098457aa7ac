//! Several agents that take turns on one goal.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::{any_text, trimmed};
use super::likeness::{jaccard, terms};
use super::verdict::rounded;
use super::{Calibration, Distance, Instrument, InvalidCalibration, PRESETS, Reason, Role, Rules};
use crate::loops::excerpt;

/// How many turns back an echo is looked for, and over how many it is averaged.
const ECHO_TURNS: usize = 3;

/// A team and its dialogue so far. Serialise it to carry on later, calibration included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "TeamState")]
pub struct Team(TeamState);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TeamState {
    name: String,
    roles: Vec<Role>,
    goal: String,
    calibration: Calibration,
    #[serde(default)]
    dialogue: Dialogue,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Dialogue {
    turns: usize,
    /// Who spoke last, and in which words. Like the others, oldest first.
    said: VecDeque<(String, BTreeSet<String>)>,
    echoes: VecDeque<f64>,
    distances: VecDeque<u8>,
    reason: Option<Reason>,
    note: Option<String>,
}

/// What a member says in its turn.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Position {
    /// Its view.
    #[serde(deserialize_with = "any_text")]
    #[schemars(with = "Value")]
    pub position: String,
    /// How far from done it takes the team to be.
    #[schemars(with = "Value")]
    pub distance: Distance,
    /// The shared goal in its own words, or nothing. Only this can show a drift of topic.
    #[serde(deserialize_with = "any_text")]
    #[schemars(with = "Value")]
    pub goal: String,
}

/// A turn, as it was judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TeamTurn {
    /// Its number, from 0.
    pub turn: usize,
    /// Who spoke.
    pub role: String,
    /// What they said. The first 64 KiB are kept.
    pub position: String,
    /// How far from done they took the team to be.
    pub distance: Option<u8>,
    /// The most that their words overlap with another member's recent ones.
    pub echo: f64,
    /// What the turn showed.
    pub reason: Reason,
    /// Whether that is more than a first warning.
    pub drifting: bool,
    /// The evidence, in words.
    pub why: String,
    /// What the next speaker is told, if this role calls the team back.
    #[serde(rename = "return")]
    pub note: Option<String>,
}

/// Why there is no team.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidTeam {
    /// No preset has the name.
    #[error("there is no preset `{0}`; choose from {names}", names = PRESETS.join(", "))]
    UnknownPreset(String),
    /// It has no roles.
    #[error("a team needs at least one role")]
    Empty,
    /// Its calibration cannot be honoured.
    #[error(transparent)]
    Calibration(#[from] InvalidCalibration),
}

impl Position {
    /// A view, and a distance from 0 to 10.
    pub fn new(position: impl Into<String>, distance: impl Into<f64>) -> Self {
        Self {
            position: position.into(),
            distance: Distance::Of(distance.into()),
            goal: String::new(),
        }
    }

    /// Restates the shared goal.
    #[must_use]
    pub fn goal(self, goal: impl Into<String>) -> Self {
        Self { goal: goal.into(), ..self }
    }
}

impl Team {
    /// How many turns a dialogue gets, unless its caller says otherwise.
    pub const MAX_TURNS: usize = 12;

    /// A team of one's own roles, who speak in this order. With no goal, the first turn sets it.
    pub fn new(
        roles: Vec<Role>,
        goal: &str,
        calibration: Calibration,
    ) -> Result<Self, InvalidTeam> {
        let goal = trimmed(goal).into();
        let dialogue = Dialogue::default();
        TeamState { name: "custom".into(), roles, goal, calibration, dialogue }.try_into()
    }

    /// One of the [`PRESETS`].
    pub fn preset(name: &str, goal: &str, calibration: Calibration) -> Result<Self, InvalidTeam> {
        let roles = Role::preset(name).ok_or_else(|| InvalidTeam::UnknownPreset(name.into()))?;
        Self::new(roles, goal, calibration)
            .map(|team| Self(TeamState { name: name.into(), ..team.0 }))
    }

    /// Its calibration.
    pub fn calibration(&self) -> &Calibration {
        &self.0.calibration
    }

    /// Who speaks next, and what they are to be told.
    pub fn speaker(&self) -> (&Role, Option<&str>) {
        let TeamState { roles, dialogue, .. } = &self.0;
        (&roles[dialogue.turns % roles.len()], dialogue.note.as_deref())
    }

    /// Takes the turn of the [`speaker`](Self::speaker). `instrument` compares a restated goal with
    /// the shared one, under the team's own calibration.
    pub fn take_turn(&mut self, said: &Position, instrument: &Instrument) -> TeamTurn {
        let role = self.speaker().0.clone();
        let rules = self.0.calibration.rules;
        let position = trimmed(&said.position);
        let distance = said.distance.read(rules);
        let words = terms(position, rules);
        let (reason, echo, why) = if self.is_blank(&self.0.goal) {
            self.ground(said, distance)
        } else if self.is_blank(position) {
            (Reason::Ungrammatical, 0.0, "the position is empty".into())
        } else {
            let echo = self.0.dialogue.echo(&role.name, &words);
            self.0.dialogue.hear(echo, distance, self.0.calibration.dialogue_window);
            let (reason, why) = self.judge(trimmed(&said.goal), distance, instrument);
            (reason, echo, why)
        };
        let dialogue = &mut self.0.dialogue;
        let drifting = match reason {
            Reason::Ungrammatical | Reason::TopicDrift => true,
            _ => reason.is_amiss() && dialogue.reason == Some(reason),
        };
        let turn = dialogue.turns;
        let note = role.answer(reason);
        keep(&mut dialogue.said, (role.name.clone(), words), ECHO_TURNS);
        dialogue.turns = turn.wrapping_add(1);
        dialogue.reason = Some(reason);
        dialogue.note = note.clone();
        let position = position.into();
        let echo = rounded(echo, 2);
        TeamTurn { turn, role: role.name, position, distance, echo, reason, drifting, why, note }
    }

    fn is_blank(&self, text: &str) -> bool {
        match self.0.calibration.rules {
            Rules::Leeway => text.is_empty(),
            Rules::Published => terms(text, Rules::Published).is_empty(),
        }
    }

    fn ground(&mut self, said: &Position, distance: Option<u8>) -> (Reason, f64, String) {
        let goal = trimmed(if said.goal.is_empty() { &said.position } else { &said.goal });
        if self.is_blank(goal) {
            let why = "the first turn must state the shared goal";
            return (Reason::Ungrammatical, 0.0, why.into());
        }
        self.0.goal = goal.into();
        self.0.dialogue.hear(0.0, distance, self.0.calibration.dialogue_window);
        (Reason::Grounded, 0.0, format!("the shared goal is “{}”", excerpt(goal)))
    }

    fn judge(
        &self,
        restated: &str,
        distance: Option<u8>,
        instrument: &Instrument,
    ) -> (Reason, String) {
        let TeamState { goal, calibration, dialogue: Dialogue { echoes, distances, .. }, .. } =
            &self.0;
        let likeness =
            (!restated.is_empty()).then(|| instrument.compare_under(calibration, restated, goal));
        let fallback = likeness.as_ref().map(|it| it.caveat()).unwrap_or_default();
        if let Some(why) = likeness.and_then(|it| it.departure(calibration)) {
            let why = format!("{why}; that goal is “{}”{fallback}", excerpt(goal));
            return (Reason::TopicDrift, why);
        }
        let window = calibration.dialogue_window;
        let before = distances.front().filter(|_| distances.len() > window);
        let is_done = distance == Some(0) && calibration.rules == Rules::Leeway;
        if is_done || distance.zip(before).is_none_or(|(now, &before)| now < before) {
            return (Reason::Advancing, format!("the team has not stalled{fallback}"));
        }
        let echo = echoes.iter().sum::<f64>() / echoes.len() as f64;
        let least = calibration.echo_min;
        let reason = if echo >= least { Reason::EchoSpiral } else { Reason::DeliberationStall };
        let why = format!(
            "the team is no closer than {window} turns ago; its echo is {echo:.2}, and echo_min is \
             {least:.2}{fallback}"
        );
        (reason, why)
    }
}

impl Dialogue {
    fn echo(&self, speaker: &str, words: &BTreeSet<String>) -> f64 {
        let others = self.said.iter().filter(|(name, _)| name != speaker);
        // The published rules subtract twice, which can move the last bit.
        let overlaps = others.filter_map(|(_, theirs)| Some(1.0 - (1.0 - jaccard(words, theirs)?)));
        overlaps.fold(0.0, f64::max)
    }

    fn hear(&mut self, echo: f64, distance: Option<u8>, window: usize) {
        keep(&mut self.echoes, echo, ECHO_TURNS);
        if let Some(distance) = distance {
            keep(&mut self.distances, distance, window + 1);
        }
    }
}

fn keep<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    latest.push_back(item);
    latest.drain(..latest.len().saturating_sub(most));
}

impl TeamTurn {
    /// Whether the team is done.
    pub fn resolves(&self) -> bool {
        self.distance == Some(0)
    }
}

impl fmt::Display for TeamTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} (echo {:.2}", excerpt(&self.role), self.reason, self.echo)?;
        if let Some(distance) = self.distance {
            write!(f, ", distance {distance}")?;
        }
        f.write_str(if self.note.is_some() { "), and calls the team back" } else { ")" })
    }
}

impl TryFrom<TeamState> for Team {
    type Error = InvalidTeam;

    fn try_from(state: TeamState) -> Result<Self, InvalidTeam> {
        state.calibration.validate()?;
        if state.roles.is_empty() { Err(InvalidTeam::Empty) } else { Ok(Self(state)) }
    }
}
