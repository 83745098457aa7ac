//! Puts a level to each finding.
//!
//! The level follows the evidence. It rises only while a loop goes on after an alarm, and falls
//! with progress.

use serde::{Deserialize, Serialize};

use super::signs::{Evidence, Finding};
use super::{Alarm, Kind, Level, Settings};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ladder {
    episode: Option<Episode>,
}

/// One loop, from its first alarm until it has died down.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Episode {
    finding: Finding,
    alarm: Alarm,
    /// Looping turns since the latest alarm, and how many of them had strong evidence.
    looping: usize,
    strong: usize,
    /// How many times a nudge has been given again on weak evidence.
    reminders: u32,
    /// Turns of progress since the latest looping turn, or since the level last fell.
    progress: usize,
    /// Whether there has been no progress since the latest looping turn.
    stuck: bool,
}

impl Ladder {
    /// Takes a looping turn, and returns an alarm if one is due. `floor` is its lowest level.
    pub fn climb(
        &mut self,
        finding: Finding,
        floor: Level,
        message: usize,
        settings: &Settings,
    ) -> Option<Alarm> {
        let first = settings.first_level.max(floor).min(settings.highest_level);
        let is_strong = finding.evidence == Evidence::Strong;
        // Weak evidence does not bring back a halt that progress has lifted.
        self.episode.take_if(|it| !is_strong && !it.stuck && it.alarm.level > first);
        let (level, began, reminders) = match &mut self.episode {
            None => (first, finding.began, 0),
            Some(episode) => {
                // A loop that sets in after progress is another one, though the level carries over.
                if !episode.stuck {
                    episode.alarm.began = episode.alarm.began.max(finding.began);
                }
                let level = episode.level_due(&finding, first, settings)?;
                (level, episode.alarm.began, episode.reminders + u32::from(!is_strong))
            }
        };
        let mut alarm = Alarm { began, ..finding.clone().into_alarm(level, message) };
        if level == Level::Block {
            alarm.advice.insert_str(0, "Do not repeat this. ");
            if settings.highest_level == Level::Stop {
                alarm.advice.push_str(" If you carry on as before, the run will be stopped.");
            }
        }
        self.episode = Some(Episode {
            finding,
            alarm: alarm.clone(),
            looping: 0,
            strong: 0,
            reminders,
            progress: 0,
            stuck: true,
        });
        Some(alarm)
    }

    /// Takes a turn of progress.
    pub fn descend(&mut self, settings: &Settings) {
        let Some(episode) = &mut self.episode else { return };
        episode.stuck = false;
        episode.progress += 1;
        if episode.progress >= settings.grace {
            episode.progress = 0;
            episode.looping = 0;
            episode.strong = 0;
            match below(episode.alarm.level).filter(|&level| level >= settings.first_level) {
                Some(level) => episode.alarm.level = level,
                None => self.episode = None,
            }
        }
    }

    /// The finding behind the latest alarm.
    pub fn finding(&self) -> Option<&Finding> {
        self.episode.as_ref().map(|episode| &episode.finding)
    }

    /// The alarm in force, if the run has made no progress since its latest looping turn.
    pub fn standing(&self) -> Option<&Alarm> {
        self.episode.as_ref().filter(|episode| episode.stuck).map(|episode| &episode.alarm)
    }
}

impl Episode {
    /// Counts a looping turn, and returns the level of the alarm that is due, if one is.
    fn level_due(&mut self, finding: &Finding, first: Level, settings: &Settings) -> Option<Level> {
        let current = self.alarm.level;
        let grace = grace(finding.kind, settings);
        self.looping += 1;
        self.strong += usize::from(finding.evidence == Evidence::Strong);
        self.progress = 0;
        self.stuck = true;
        // A model that goes on after a nudge may well be right, so each waits twice as long.
        let reminds = self.looping >= grace.saturating_mul(2 << self.reminders.min(16));
        if self.strong >= grace {
            Some(above(current).clamp(first, settings.highest_level))
        } else if first > current || current == Level::Stop || (current == Level::Nudge && reminds)
        {
            Some(current.max(first))
        } else {
            None
        }
    }
}

/// How many looping turns pass before the level rises. A loop of several calls gets more.
fn grace(kind: Kind, settings: &Settings) -> usize {
    match kind {
        Kind::Chanting => 1,
        Kind::IdenticalCall
        | Kind::RepeatedWrite
        | Kind::EndlessWait
        | Kind::DoomLoop
        | Kind::Echo
        | Kind::EmptyReplies => settings.grace,
        _ => 2 * settings.grace,
    }
}

fn above(level: Level) -> Level {
    match level {
        Level::Nudge => Level::Block,
        Level::Block | Level::Stop => Level::Stop,
    }
}

fn below(level: Level) -> Option<Level> {
    match level {
        Level::Nudge => None,
        Level::Block => Some(Level::Nudge),
        Level::Stop => Some(Level::Block),
    }
}
