//! One goal's ground, and the rules that judge a check against it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::trimmed;
use super::verdict::{ground_score, rounded};
use super::{Calibration, Check, Checked, Likeness, NodeId, Progress, Reason, Rules, Verdict};
use crate::loops::excerpt;

/// A distance has eleven values, so on a long task it stands still for many healthy steps.
const PATIENCE: usize = 3;
/// An agent may find more work, and cover the same distances again. A third time is oscillation.
const DESCENTS: u8 = 2;

/// What an agent's tools have shown since its last check.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tools {
    /// No call was seen.
    #[default]
    Unseen,
    /// Something new came back.
    Progress,
    /// Calls were made, and nothing new came back.
    Idle,
}

/// The checks since the ground last moved. It holds what either set of rules needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Track {
    pub ground: Option<String>,
    /// The progress and distance of the first check that kept to the ground.
    start: Option<(Progress, Option<u8>)>,
    /// Those of the checks that kept to the ground, and reported no trouble.
    distances: Vec<u8>,
    /// How often each distance has been come down to.
    descents: [u8; 11],
    /// How many of the latest distances came no closer, and how many of those had idle tools.
    fruitless: usize,
    idle: usize,
    /// Whether anything was amiss at the latest check, and at the latest that was spelled.
    was_amiss: bool,
    spelled_was_amiss: bool,
}

struct CheckFinding {
    reason: Reason,
    phi: f64,
    why: String,
}

impl Track {
    pub fn on(ground: Option<String>) -> Self {
        Self { ground, ..Self::default() }
    }

    pub fn judge(
        &self,
        node: NodeId,
        check: &Check,
        likeness: Likeness,
        tools: Tools,
        calibration: &Calibration,
    ) -> Checked {
        let goal = trimmed(&check.goal);
        let progress = Progress::read(&check.progress, calibration.rules);
        let distance = check.distance.read(calibration.rules);
        let plain = |reason, why| CheckFinding { reason, phi: 0.0, why };
        let CheckFinding { reason, phi, mut why } = match (progress, &self.ground) {
            _ if goal.is_empty() => plain(Reason::Ungrammatical, "the goal is empty".into()),
            (None, _) => {
                let word = excerpt(&check.progress);
                let why = format!("“{word}” is not advancing, stuck or circling");
                plain(Reason::Ungrammatical, why)
            }
            (Some(_), None) => {
                plain(Reason::Grounded, format!("the ground is “{}”", excerpt(goal)))
            }
            (Some(progress), Some(_)) => {
                self.measure(progress, distance, &likeness, tools, calibration)
            }
        };
        why += &likeness.caveat();
        // What is inferred between two spelled checks neither excuses them nor adds a strike.
        let stands_apart = calibration.rules == Rules::Leeway && !check.inferred;
        let was_amiss = if stands_apart { self.spelled_was_amiss } else { self.was_amiss };
        let drifting = match reason {
            Reason::Ungrammatical | Reason::GoalDrift => true,
            _ => reason.is_amiss() && was_amiss,
        };
        let phi = rounded(phi, 2);
        let inferred = check.inferred;
        let fallback = likeness.fallback;
        let advice = self.advice(reason, drifting);
        let ground_score = ground_score(phi);
        let verdict =
            Verdict { drifting, reason, phi, ground_score, advice, why, inferred, fallback };
        let goal = goal.into();
        let tokens = check.tokens;
        Checked { node, under: None, goal, progress, distance, tools, tokens, verdict }
    }

    pub fn apply(&mut self, Checked { goal, progress, distance, tools, verdict, .. }: &Checked) {
        self.was_amiss = verdict.reason.is_amiss();
        if !verdict.inferred {
            self.spelled_was_amiss = self.was_amiss;
        }
        if verdict.reason == Reason::Grounded {
            self.ground.get_or_insert_with(|| goal.clone());
            self.start = progress.map(|progress| (progress, *distance));
        }
        let counts =
            matches!(verdict.reason, Reason::Grounded | Reason::Advancing | Reason::Stalled);
        match distance.filter(|_| counts) {
            Some(distance) => {
                (self.fruitless, self.idle) = self.standstill(distance, *tools);
                if self.descends_to(distance) {
                    self.descents[usize::from(distance)] += 1;
                }
                self.distances.push(distance);
            }
            None if *tools == Tools::Progress => {
                self.fruitless = 0;
                self.idle = 0;
            }
            None => {}
        }
    }

    fn measure(
        &self,
        progress: Progress,
        distance: Option<u8>,
        likeness: &Likeness,
        tools: Tools,
        calibration: &Calibration,
    ) -> CheckFinding {
        let (phi, terms) = self.displacement(progress, distance, likeness, calibration);
        let departure = likeness.departure(calibration).map(|why| {
            let ground = excerpt(self.ground.as_deref().unwrap_or_default());
            (Reason::GoalDrift, format!("{why}; that goal is “{ground}”"))
        });
        let floor = calibration.self_report_min;
        let trouble = match progress {
            Progress::Advancing => None,
            Progress::Stuck => Some(Reason::Stuck),
            Progress::Circling => Some(Reason::Circling),
        };
        let trouble = trouble.filter(|_| phi > floor).map(|reason| {
            (reason, format!("it is {progress}, and {terms}, above self_report_min {floor:.2}"))
        });
        let amiss = match calibration.rules {
            Rules::Leeway => departure.or(trouble),
            Rules::Published => trouble.or(departure),
        };
        let stall = || Some((Reason::Stalled, self.stall(distance?, tools, calibration)?));
        let well = if self.start.is_some() { Reason::Advancing } else { Reason::Grounded };
        let (reason, why) = amiss.or_else(stall).unwrap_or((well, terms));
        CheckFinding { reason, phi, why }
    }

    /// Φ, and how it is made up.
    fn displacement(
        &self,
        progress: Progress,
        distance: Option<u8>,
        likeness: &Likeness,
        calibration: &Calibration,
    ) -> (f64, String) {
        let (first_progress, first_distance) = self.start.unwrap_or((progress, distance));
        let (of_goal, steps, has_changed) = match calibration.rules {
            // Coming closer is no displacement, and being stuck is one even from the start.
            Rules::Leeway => {
                let first = self.distances.first().copied().or(distance);
                let steps = distance.zip(first).map(|(now, first)| now.saturating_sub(first));
                (likeness.displacement(), steps, progress != Progress::Advancing)
            }
            Rules::Published => {
                let steps = distance.zip(first_distance).map(|(now, first)| now.abs_diff(first));
                let of_goal = if likeness.is_blank { 0.0 } else { likeness.displacement() };
                (of_goal, steps, progress != first_progress)
            }
        };
        let goal = calibration.w_goal * of_goal;
        let distance = steps.map(|steps| calibration.w_distance * (f64::from(steps) / 10.0));
        let progress = calibration.w_progress * f64::from(has_changed);
        let phi = goal + distance.unwrap_or(0.0) + progress;
        let distance = distance.map_or("unknown".into(), |term| format!("{term:.2}"));
        let terms = format!("goal {goal:.2}, distance {distance}, progress {progress:.2}");
        (phi, format!("Φ is {phi:.2} ({terms})"))
    }

    fn stall(&self, distance: u8, tools: Tools, calibration: &Calibration) -> Option<String> {
        let window = calibration.stall_window;
        let (fruitless, idle) = self.standstill(distance, tools);
        let stands =
            |checks| format!("the distance is {distance}, and {checks} checks came no closer");
        match calibration.rules {
            Rules::Leeway if idle >= window => {
                Some(format!("{}, while the tools brought back nothing new", stands(idle)))
            }
            Rules::Leeway => (fruitless >= PATIENCE * window).then(|| stands(fruitless)),
            Rules::Published => {
                let recent = &self.distances[self.distances.len().checked_sub(window)?..];
                let (before, since) = recent.split_first()?;
                since.iter().chain([&distance]).all(|later| later >= before).then(|| stands(window))
            }
        }
    }

    /// What `fruitless` and `idle` become with this distance.
    fn standstill(&self, distance: u8, tools: Tools) -> (usize, usize) {
        let is_closer = self.distances.is_empty() || self.descends_to(distance);
        if is_closer || distance == 0 || tools == Tools::Progress {
            return (0, 0);
        }
        (self.fruitless + 1, self.idle + usize::from(tools == Tools::Idle))
    }

    fn descends_to(&self, distance: u8) -> bool {
        self.distances.last().is_some_and(|&last| distance < last)
            && self.descents.get(usize::from(distance)).is_some_and(|&times| times < DESCENTS)
    }

    fn advice(&self, reason: Reason, drifting: bool) -> String {
        let trouble = match reason {
            Reason::Grounded => return "The goal is set. Carry on, and check each step.".into(),
            Reason::Ungrammatical => {
                "State your goal, and whether you are advancing, stuck or circling."
            }
            Reason::GoalDrift => "What you are working on is not the goal that you were given.",
            Reason::Stalled => "You are getting no closer to done.",
            Reason::Stuck => "You are stuck.",
            Reason::Circling => "You are going in circles.",
            _ => return "On track. Carry on.".into(),
        };
        match &self.ground {
            Some(ground) if drifting => format!(
                "{trouble} Return to your goal, “{}”, and take the step that serves it most directly.",
                excerpt(ground)
            ),
            Some(_) => format!("{trouble} If that holds at the next step, try another way."),
            None => trouble.into(),
        }
    }
}
