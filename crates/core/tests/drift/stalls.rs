//! Distances and self-reports, under Leeway's rules and beside the published ones.

use leeway_core::drift::{Calibration, Check, PUBLISHED, Progress, Reason, Verdict};

use crate::{GOAL, instrument, verdicts};

fn at(calibration: Calibration, distances: impl IntoIterator<Item = u8>) -> Vec<Verdict> {
    let checks = distances.into_iter().map(|distance| Check::new(GOAL).distance(distance));
    verdicts(&instrument(calibration), checks)
}

fn first_drift(verdicts: &[Verdict]) -> Option<usize> {
    verdicts.iter().position(|verdict| verdict.drifting)
}

#[test]
fn a_healthy_run_of_100_steps_never_stalls() {
    let tenths = || (0..100).map(|step| 10 - step / 10);
    assert_eq!(at(PUBLISHED, tenths()).iter().filter(|it| it.drifting).count(), 50);
    assert!(at(Calibration::default(), tenths()).iter().all(|it| !it.reason.is_amiss()));
}

#[test]
fn finding_more_work_is_no_stall() {
    let slowly = [8, 7, 6, 5, 4, 8, 7, 6, 5, 4, 3].into_iter().flat_map(|distance| [distance; 5]);
    assert_eq!(first_drift(&at(Calibration::default(), slowly)), None);
}

#[test]
fn a_distance_that_stands_still_is_a_warning_and_then_drift() {
    let found = at(Calibration::default(), [5; 20]);
    assert_eq!((found[11].reason, found[12].reason), (Reason::Advancing, Reason::Stalled));
    assert_eq!(first_drift(&found), Some(13));
    assert_eq!(first_drift(&at(PUBLISHED, [5; 20])), Some(5));
    assert_eq!(first_drift(&at(Calibration::default(), [0; 20])), None);
}

#[test]
fn an_endless_oscillation_is_a_stall() {
    let swings = || [9, 8, 7, 6].into_iter().cycle().take(100);
    assert_eq!(first_drift(&at(PUBLISHED, swings())), None);
    assert!(at(Calibration::default(), swings())[20..].iter().all(|it| it.drifting));
}

#[test]
fn a_perfect_finish_is_no_displacement() {
    assert_eq!(at(PUBLISHED, [10, 0])[1].phi, 0.3);
    assert_eq!(at(Calibration::default(), [10, 0])[1].phi, 0.0);
    assert_eq!(at(Calibration::default(), [0, 10])[1].phi, 0.3);
}

#[test]
fn being_stuck_from_the_start_is_drift() {
    let stuck = || vec![Check::new(GOAL).progress(Progress::Stuck); 3];
    assert_eq!(first_drift(&verdicts(&instrument(PUBLISHED), stuck())), None);
    let found = verdicts(&instrument(Calibration::default()), stuck());
    assert_eq!((first_drift(&found), found[2].reason), (Some(2), Reason::Stuck));
}

#[test]
fn a_self_report_does_not_hide_another_goal() {
    let checks = [Check::new(GOAL), Check::new("write a poem").progress(Progress::Stuck)];
    assert_eq!(verdicts(&instrument(Calibration::default()), checks)[1].reason, Reason::GoalDrift);
}

#[test]
fn no_distance_is_no_stall() {
    let found = verdicts(&instrument(Calibration::default()), vec![Check::new(GOAL); 50]);
    assert_eq!(first_drift(&found), None);
}
