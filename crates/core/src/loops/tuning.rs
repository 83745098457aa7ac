//! The numbers that decide a verdict and are no setting. Mere bounds on cost stand where they apply.
//!
//! `benches/loops/ablate.py` measures what each earns, by leaving it out.

/// A result with less than this besides its tool's wrapper may be a receipt. More is an explanation.
pub const BRIEF_BYTES: usize = 128;
/// A result up to this size is a message, and every word of it counts. A longer one is content.
pub const MESSAGE_BYTES: usize = 400;
/// A result with more ids than this is a list of them, so they are its content.
pub const INCIDENTAL_IDS: usize = 4;
/// Results in a row on which a number must move one way, to be taken for a footer.
pub const FOOTER_RUN: u8 = 3;
/// A number that has turned round shows progress again after this many moves one way.
pub const STEADY_RUN: u8 = 3;
/// Fewer new words than this are only another way to put it.
pub const FEW_WORDS: usize = 6;

/// More turns of progress than this in one lap are real work.
pub const STRAY_GAINS: usize = 2;
/// How many turns that gain something, short of work done, a stretch of idle turns may hold.
pub const STRAY_TURNS: usize = 4;
/// Attempts that lie more turns apart than this are separate efforts.
pub const LONGEST_GAP: usize = 8;
/// The share of words that a rewording has in common with an earlier call.
pub const REWORDED: f32 = 0.3;
/// The share of words that a near copy has in common with an earlier call.
pub const NEAR_COPY: f32 = 0.6;
/// The same, for a change that fits on one line.
pub const ALL_BUT_A_WORD: f32 = 0.8;
/// What an attempt counts for if it is a near copy of the last.
pub const COPY_WEIGHT: f32 = 1.25;
/// What is left of an attempt's weight after each turn before it that learned something.
pub const AFTER_NEWS: f32 = 0.7;
/// The same, after each change that is a near copy of an earlier one.
pub const AFTER_REHASH: f32 = 0.85;
/// The same, after each turn that changed something.
pub const AFTER_WORK: f32 = 0.4;
/// What one more check counts for, of `idle_turns`, if it shows something new, and if it does not.
pub const FRESH_CHECK: f32 = 0.85;
pub const STALE_CHECK: f32 = 2.0;
/// How far apart two points on a screen may be, and still be one spot.
pub const SAME_SPOT: f64 = 40.0;

/// A call that takes this many seconds and says little is a wait.
pub const SLOW_SECS: f32 = 0.95;
/// A call that takes this many is a wait, however much it says.
pub const VERY_SLOW_SECS: f32 = 4.75;
/// A model seldom needs this many seconds for a turn, so polls that far apart are paced.
pub const PACED_SECS: f32 = 10.0;
/// How many times `patience`, in turns with nothing new, weak evidence takes to halt a run.
pub const LONG_WHILE: usize = 5;
/// How many times `patience_secs` a wait takes to halt a run.
pub const LONG_WAIT: f32 = 3.0;
