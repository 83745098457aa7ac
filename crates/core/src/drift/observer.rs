//! Infers an agent's progress from its tool calls, by the loop detector.

use super::check::trimmed;
use super::{Check, Distance, Progress};
use crate::loops::{Alarm, Detector, Level, Settings, Step};

/// Failures in a row that make an agent stuck.
const FAILURES: usize = 2;

/// Watches an agent that does not spell its state. It never guesses a distance.
#[derive(Clone, Debug)]
pub struct Observer {
    goal: String,
    detector: Detector,
    /// What the latest step raised.
    alarm: Option<Alarm>,
    failures: usize,
}

impl Observer {
    /// An observer of work on `goal`, which cannot be changed afterwards. None if it is blank.
    pub fn new(goal: &str) -> Option<Self> {
        Self::with_settings(goal, Settings::default())
    }

    /// One that honours the exemptions and patience of `settings`.
    pub fn with_settings(goal: &str, settings: Settings) -> Option<Self> {
        let goal = Some(trimmed(goal)).filter(|goal| !goal.is_empty())?.into();
        // A verdict takes two strikes, so this speaks a lap sooner, and at every looping step.
        let settings = Settings {
            laps: settings.laps.saturating_sub(1).max(1),
            grace: 1,
            first_level: Level::Nudge,
            highest_level: Level::Nudge,
            ..settings
        };
        Some(Self { goal, detector: Detector::new(settings), alarm: None, failures: 0 })
    }

    /// The task, as it was first stated.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    /// Its loop detector, to be told of time and of tools.
    #[doc(hidden)]
    pub fn detector(&mut self) -> &mut Detector {
        &mut self.detector
    }

    /// Takes a finished tool call. Give its result if that is known: it shows what is progress.
    pub fn record(&mut self, step: &Step<'_>) {
        let result = if step.failed && step.result.is_empty() { "failed" } else { step.result };
        let raised = self.detector.record(&Step { result, ..*step });
        self.alarm = raised.or_else(|| self.detector.ongoing().map(|(alarm, _)| alarm.clone()));
        self.failures = if step.failed { self.failures + 1 } else { 0 };
    }

    /// How the agent is getting on, as of its latest call.
    pub fn progress(&self) -> Progress {
        match self.alarm {
            Some(_) => Progress::Circling,
            None if self.failures >= FAILURES => Progress::Stuck,
            None => Progress::Advancing,
        }
    }

    /// The evidence for [`progress`](Self::progress), in words.
    pub fn why(&self) -> String {
        match (&self.alarm, self.progress()) {
            (Some(alarm), _) => alarm.why.clone(),
            (None, Progress::Stuck) => format!("The last {} calls failed.", self.failures),
            (None, _) => "The latest calls show no loop, and no run of failures.".into(),
        }
    }

    /// The state to check, tagged as inferred.
    pub fn state(&self) -> Check {
        let check = Check::new(&self.goal).progress(self.progress());
        Check { distance: Distance::Unknown, inferred: true, ..check }
    }
}
