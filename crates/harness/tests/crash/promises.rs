//! What must hold between the journal and the world.

use leeway::effects::{EffectState, Journal};

use crate::agent;
use crate::trial::OPERATIONS;
use crate::world::{World, receipt};

/// The journal knows of all that stands, and once the run is closed each doubt has its review.
pub fn check_nothing_is_hidden(journal: &Journal, world: &World, is_closed: bool) {
    let run = journal.run();
    for operation in (0..OPERATIONS).map(agent::operation) {
        for key in world.standing(&operation) {
            let is_known =
                journal.effects().iter().any(|it| it.intent.idempotency_key == key && it.stands());
            assert!(is_known, "{run}: {operation} happened, and the journal denies it");
        }
    }
    for effect in journal.effects().iter().filter(|it| it.stands() && it.state != EffectState::Done)
    {
        assert!(
            journal.summary().is_unsettled(),
            "{run}: it is listed as settled, with {effect:?}"
        );
        assert!(!is_closed || effect.review.is_some(), "{run}: nobody is asked about {effect:?}");
    }
}

/// Each operation happened, and every result that any attempt got is the receipt of that one time.
pub fn check_results(run: &str, world: &World, operations: impl Iterator<Item = String>) {
    for operation in operations {
        let [key] = &world.standing(&operation)[..] else {
            panic!("{run}: {operation} never happened")
        };
        for [_, _, result] in world.notes().iter().filter(|it| it[0] == "got" && it[1] == operation)
        {
            assert_eq!(*result, receipt(&operation, key), "{run}: a wrong result");
        }
    }
}
