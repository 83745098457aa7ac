//! What holds for any transcript and any stream. The cases are seeded, so a failure repeats.

mod edits;
mod splices;
mod streams;
mod transcripts;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

fn for_any<S: Strategy>(strategy: S, cases: u32, property: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
