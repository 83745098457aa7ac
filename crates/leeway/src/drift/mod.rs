//! Holds an agent, a tree of agents or a team to its goal.
//!
//! ```
//! use leeway::drift::{Check, Reason};
//!
//! let supervisor = leeway::Supervisor::builder().store("memory:").build()?;
//! let run = supervisor.run("parser").goal("build the JSON parser").open()?;
//! assert!(!run.check(&Check::new("building the JSON parser").distance(6))?.drifting);
//! let verdict = run.check(&Check::new("add a caching layer").distance(4))?;
//! assert_eq!((verdict.drifting, verdict.reason), (true, Reason::GoalDrift));
//! # Ok::<(), leeway::Error>(())
//! ```

mod acting;
mod harness;
#[doc(hidden)]
pub mod runtime_event;
mod session;
mod setup;

pub use acting::{Acting, Agent};
pub use harness::Harness;
pub use leeway_core::drift::{
    Act, Calibration, Check, Checked, Coverage, Depth, Distance, Escalation, Instrument,
    InvalidCalibration, InvalidTeam, Likeness, MAX_DEPTH, Measure, NewGoal, Next, NodeId, Observer,
    PRESETS, PUBLISHED, Position, Progress, Reason, Resolution, Role, Rules, Similarity, Team,
    TeamTurn, Tools, Tree, TreeError, TreeStatus, Verdict, ground_score,
};
pub use session::Session;
pub use setup::Setup;
