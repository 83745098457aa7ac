//! Drift: holds an agent, a tree of agents or a team to the goal that it was given.
//!
//! Each check is judged against a *ground* that the agent cannot move. Judging changes nothing: it
//! gives a [`Checked`], which a ledger keeps and a [`Tree`] takes in. So a resumed run is judged as
//! if it had never stopped, and no similarity is asked for twice.
//!
//! ```
//! use leeway_core::drift::{Check, Instrument, Reason, Tree};
//!
//! let instrument = Instrument::default();
//! let mut tree = Tree::default();
//! tree.check(&instrument, &Check::new("build the JSON parser").distance(6));
//! let verdict = tree.check(&instrument, &Check::new("add a caching layer").distance(4));
//! assert_eq!((verdict.drifting, verdict.reason), (true, Reason::GoalDrift));
//! ```

mod act;
mod calibration;
mod check;
mod course;
mod coverage;
mod likeness;
mod observer;
mod records;
mod report;
mod roles;
mod team;
mod topicless;
mod track;
mod tree;
mod verdict;

pub use act::{Act, Next, Resolution};
pub use calibration::{Calibration, InvalidCalibration, PUBLISHED, Rules};
pub use check::{Check, Distance, Progress};
pub use course::Course;
pub use coverage::Coverage;
pub(crate) use likeness::shared_words;
pub use likeness::{Instrument, Likeness, Measure, Similarity};
pub use observer::Observer;
pub use records::{Checked, Escalation, NewGoal, NodeId};
pub use roles::{Depth, PRESETS, Role};
pub use team::{InvalidTeam, Position, Team, TeamTurn};
pub use track::Tools;
pub use tree::{MAX_DEPTH, Tree, TreeError, TreeStatus};
pub use verdict::{Reason, Verdict, ground_score};
