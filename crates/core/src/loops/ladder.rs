//! Puts a level to each finding.
//!
//! The level rises only while a loop goes on after an alarm, and falls with progress.

use super::signs::Finding;
use super::{Alarm, Kind, Level, Settings};

#[derive(Clone, Debug, Default)]
pub(super) struct Ladder {
    episode: Option<Episode>,
}

/// One loop, from its first alarm until it has died down.
#[derive(Clone, Debug)]
struct Episode {
    finding: Finding,
    alarm: Alarm,
    /// Looping turns since the latest alarm.
    looping: usize,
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
        let (level, began) = match &mut self.episode {
            None => (first, finding.began),
            Some(episode) => {
                let current = episode.alarm.level;
                episode.looping += 1;
                (episode.progress, episode.stuck) = (0, true);
                let level = if episode.looping >= grace(&finding, settings) {
                    let next = if finding.is_doubtful { current } else { above(current) };
                    next.min(settings.highest_level)
                } else if first > current || current == Level::Stop {
                    current
                } else {
                    return None;
                };
                (level.max(first), episode.alarm.began)
            }
        };
        let mut alarm = Alarm { began, ..finding.clone().into_alarm(level, message) };
        if level == Level::Block {
            alarm.advice.insert_str(0, "Do not repeat this. ");
            if settings.highest_level == Level::Stop {
                alarm.advice.push_str(" If you carry on as before, the run will be stopped.");
            }
        }
        self.episode =
            Some(Episode { finding, alarm: alarm.clone(), looping: 0, progress: 0, stuck: true });
        Some(alarm)
    }

    /// Takes a turn of progress.
    pub fn descend(&mut self, settings: &Settings) {
        let Some(episode) = &mut self.episode else { return };
        episode.stuck = false;
        episode.progress += 1;
        if episode.progress >= settings.grace {
            (episode.progress, episode.looping) = (0, 0);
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

/// How many looping turns pass between two alarms. The less certain a sign, the more.
fn grace(finding: &Finding, settings: &Settings) -> usize {
    match finding.kind {
        _ if finding.is_doubtful => settings.patience,
        Kind::Chanting | Kind::Drift | Kind::EmptyReplies | Kind::Delegation => 1,
        Kind::EndlessWait => settings.patience,
        Kind::IdenticalCall | Kind::RepeatedWrite | Kind::DoomLoop | Kind::Echo | Kind::Budget => {
            settings.grace
        }
        Kind::Cycle
        | Kind::EditRevert
        | Kind::RewordedCall
        | Kind::Counter
        | Kind::SameFailure
        | Kind::RepeatedThought
        | Kind::Reverification
        | Kind::NoProgress
        | Kind::Unknown(_) => 2 * settings.grace,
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
