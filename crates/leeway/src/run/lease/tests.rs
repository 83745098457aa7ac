use std::time::{Duration, Instant};

use leeway_store::Epoch;
use proptest::prelude::*;

use super::{Change, Grant, Lease};

fn grant(epoch: i64, since: Instant) -> Grant {
    Grant { epoch: Epoch(epoch), since }
}

fn any_change() -> impl Strategy<Value = Change> {
    (0..7usize, 1..4i64).prop_map(|(kind, epoch)| {
        let grant = grant(epoch, Instant::now());
        let wake = Change::Wake(grant);
        let renew = Change::Renew(grant);
        [Change::Leave, Change::Stay, Change::Rest, wake, renew, Change::Lose, Change::Close][kind]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_waking_gives_a_new_epoch_and_nothing_revives_an_ended_run(
        changes in prop::collection::vec(any_change(), 0..12),
    ) {
        let run = "run".parse().unwrap();
        let mut lease = Lease::Held(grant(1, Instant::now()));
        for change in changes {
            let before = lease.clone();
            lease.change(change);
            if let Ok(epoch) = lease.epoch(&run) {
                let woke = matches!((&before, change), (Lease::Resting, Change::Wake(_)));
                prop_assert!(before.holds(epoch) || woke, "{before:?} {change:?}");
            }
            if matches!(before, Lease::Closed | Lease::Lost) {
                prop_assert!(lease.check_open(&run).is_err() && lease.epoch(&run).is_err());
            }
        }
    }
}

#[test]
fn a_run_that_is_leaving_stores_its_events_and_takes_no_call() {
    let run = "run".parse().unwrap();
    let mut lease = Lease::Held(grant(1, Instant::now()));
    assert!(lease.change(Change::Leave));
    assert_eq!(lease.epoch(&run).unwrap(), Epoch(1));
    assert_eq!(lease.check_open(&run).unwrap_err().code(), "run_closed");
    assert!(lease.change(Change::Stay));
    assert!(lease.check_open(&run).is_ok());
}

#[test]
fn a_late_renewal_of_an_earlier_lease_does_not_count() {
    let start = Instant::now();
    let term = Duration::from_secs(30);
    let later = start + term / 3;
    let mut lease = Lease::Held(grant(2, start));
    assert!(!lease.needs_renewal(term, later - Duration::from_millis(1)));
    assert!(!lease.change(Change::Renew(grant(1, later))));
    assert!(lease.needs_renewal(term, later));
    assert!(lease.change(Change::Renew(grant(2, later))));
    assert!(!lease.needs_renewal(term, later));
}
