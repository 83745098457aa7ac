//! Loop detection: judges a run by whether anything new comes back.
//!
//! A [`Detector`] reduces each turn to fingerprints of a bounded size and keeps the latest in a
//! bounded window, so a step costs the same however long the run is. It is causal and
//! deterministic: the alarm at a message depends on the messages up to it alone.
//!
//! ```
//! use leeway_core::loops::{Detector, Kind, Level, Step};
//!
//! let mut detector = Detector::default();
//! let step = Step::new("search", r#"{"query": "refund policy"}"#, "No results.");
//! let alarm = (0..4).find_map(|_| detector.record(&step)).expect("four identical steps");
//! assert_eq!((alarm.kind, alarm.level), (Kind::IdenticalCall, Level::Nudge));
//! ```

mod alarm;
mod chant;
mod detector;
mod event;
mod fingerprints;
mod gain;
mod ladder;
mod memory;
mod settings;
mod signs;
mod stall;
pub(crate) mod text;
mod tuning;
mod turn;
mod waiting;
mod window;

pub use alarm::{Alarm, Kind, Level};
pub use chant::Chant;
pub use detector::Detector;
pub use event::{Access, Event, Speaker, Step};
pub use fingerprints::Embedder;
pub(crate) use fingerprints::walk;
pub(crate) use memory::LongTermState;
pub use settings::{DoomLoop, InvalidSetting, Settings, ToolSettings};
pub use text::excerpt;
pub(crate) use text::{head, on_one_line};

/// The line in which a tool's result reports a failure, by the rule that the detector uses.
#[doc(hidden)]
pub fn failure_line(result: &str) -> Option<&str> {
    fingerprints::Tone::failure_line(result)
}
