//! Checks the real core in every order that a few calls, faults and decisions can come in.
//!
//! `LEEWAY_MODEL_CALLS` and `LEEWAY_MODEL_FAULTS` raise the bound.

#![cfg(test)]

mod person;
mod promises;
mod setting;
mod steps;
mod system;
mod worker;
mod world;

use stateright::{Checker, HasDiscoveries, Model, Property};

use self::setting::{HostBug, Setting, Sort};
use self::steps::Step;
use self::system::System;

const TWICE: &str = "nothing happens twice without a person's word";
const WRONG_RESULT: &str = "a result goes only to a call for its operation";
const HIDDEN: &str = "no unknown outcome is hidden";
const UNAPPROVED: &str = "an operation has one open request, and what runs was approved";

impl Model for Setting {
    type State = System;
    type Action = Step;

    fn init_states(&self) -> Vec<System> {
        vec![System::new()]
    }

    fn actions(&self, system: &System, steps: &mut Vec<Step>) {
        system.list_steps(self, steps);
    }

    fn next_state(&self, system: &System, step: Step) -> Option<System> {
        let mut next = system.clone();
        next.take(step, self);
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(TWICE, |_, it: &System| it.world.has_no_repeat()),
            Property::always(WRONG_RESULT, |_, it: &System| !it.world.gave_a_wrong_result),
            Property::always(HIDDEN, |_, it: &System| it.hides_nothing()),
            Property::always(UNAPPROVED, |setting, it: &System| it.keeps_to_approvals(setting)),
            // A core that refused every call would keep all the promises above.
            Property::sometimes("a result outlives a fault", |_, it: &System| it.has_recovered()),
        ]
    }
}

fn bound(name: &str, default: u8) -> u8 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a bound is a number"))
}

fn check(sort: Sort) {
    let (calls, faults) = (bound("LEEWAY_MODEL_CALLS", 2), bound("LEEWAY_MODEL_FAULTS", 1));
    let checker = Setting::new(sort, calls, faults).checker();
    let checker = checker.finish_when(HasDiscoveries::AnyFailures).spawn_dfs().join();
    println!(
        "{sort:?}: {} states, {} steps deep",
        checker.unique_state_count(),
        checker.max_depth()
    );
    for promise in [TWICE, WRONG_RESULT, HIDDEN, UNAPPROVED] {
        let steps = checker.discovery(promise).map(|path| path.into_actions());
        assert!(steps.is_none(), "{sort:?} breaks \"{promise}\" by {steps:?}");
    }
    checker.assert_properties();
}

macro_rules! check_each {
    ($($test:ident: $sort:ident,)*) => {$(
        #[test]
        fn $test() {
            check(Sort::$sort);
        }
    )*};
}

check_each! {
    promises_hold_for_a_keyed_tool: Keyed,
    promises_hold_for_an_irreversible_tool: Irreversible,
    promises_hold_for_a_reconciled_tool: Reconciled,
    promises_hold_for_a_tool_that_reads_then_writes: ReadThenWrite,
    promises_hold_for_a_compensatable_tool: Compensatable,
    promises_hold_for_an_idempotent_tool: Idempotent,
    promises_hold_for_an_undeclared_tool: Undeclared,
    promises_hold_for_a_gated_tool: Gated,
}

#[test]
fn it_finds_each_bug_that_is_seeded_in_a_host() {
    for (bug, sort, promise) in [
        (HostBug::RunsBeforeTheIntentIsStored, Sort::Keyed, HIDDEN),
        (HostBug::TakesAPausedWorkerForDead, Sort::Reconciled, HIDDEN),
        (HostBug::KeepsACancelledCallsResult, Sort::ReadThenWrite, TWICE),
    ] {
        let checker = Setting { bug: Some(bug), ..Setting::new(sort, 2, 1) }.checker();
        let checker = checker.finish_when(HasDiscoveries::AnyOf([promise].into()));
        assert!(checker.spawn_bfs().join().discovery(promise).is_some(), "{bug:?} was missed");
    }
}
