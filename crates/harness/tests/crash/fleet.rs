//! Three conversations at once, which all want the same operations done, under one cap.

use leeway::RunId;

use crate::agent::{self, FINISHED, MOST_PAYMENTS};
use crate::promises::check_results;
use crate::trial::{MOST_ATTEMPTS, OPERATIONS, STRUCK_ATTEMPTS, Trial};
use crate::world::World;

impl Trial {
    pub fn see_a_fleet_through(&mut self) {
        let fleet = format!("fleet-{}", self.tally.runs);
        let world = World(self.folder.join(&fleet));
        self.fleet = Some(fleet.clone());
        let mut runs: Vec<RunId> = Vec::new();
        for attempt in 0..MOST_ATTEMPTS {
            // A conversation that was cut off may not be delivered again until the end.
            if attempt < STRUCK_ATTEMPTS && attempt % 4 == 0 {
                self.tally.runs += 3;
                runs.extend(
                    (0..3).map(|it| format!("{fleet}-{attempt}-{it}").parse::<RunId>().unwrap()),
                );
            }
            let at_work = if attempt < STRUCK_ATTEMPTS { &runs[runs.len() - 3..] } else { &runs };
            let have_finished = self.race(at_work, &world, attempt);
            let done = check_nothing_is_too_much(&fleet, &world);
            let mut is_settled = true;
            for (_, journal) in runs.iter().filter_map(|run| self.look_at(run)).collect::<Vec<_>>()
            {
                is_settled &= !journal.summary().is_unsettled();
                if attempt >= STRUCK_ATTEMPTS || self.random.u8(..4) > 0 {
                    self.settle(&journal, &world);
                }
            }
            // One try may be denied for the amount of another, which then comes to nothing.
            let is_all_done = done.len() == OPERATIONS - payments().count() + MOST_PAYMENTS;
            if attempt >= STRUCK_ATTEMPTS && have_finished && is_settled && is_all_done {
                self.tally.effects += done.len();
                return check_results(&fleet, &world, done.into_iter());
            }
        }
        panic!("{fleet} never finished");
    }

    /// Says whether every worker finished.
    fn race(&mut self, runs: &[RunId], world: &World, attempt: usize) -> bool {
        let mut rivals = Vec::new();
        for run in &runs[1..] {
            let blow = (attempt < STRUCK_ATTEMPTS).then(|| self.blow(false));
            rivals.push((self.start(run, world, attempt, blow.clone()), blow));
        }
        let mut codes = vec![self.attempt(&runs[0], world, attempt)];
        codes.extend(rivals.into_iter().map(|(child, blow)| self.await_end(child, blow)));
        codes.iter().all(|&code| code == Some(FINISHED))
    }
}

fn payments() -> impl Iterator<Item = String> {
    (0..OPERATIONS).map(agent::operation).filter(|it| it.starts_with("pay"))
}

/// Returns the operations that stand.
fn check_nothing_is_too_much(fleet: &str, world: &World) -> Vec<String> {
    let mut done = Vec::new();
    for operation in (0..OPERATIONS).map(agent::operation) {
        let times = world.standing(&operation).len();
        assert!(times <= 1, "{fleet}: {operation} happened more than once");
        done.extend((times == 1).then_some(operation));
    }
    let paid = payments().filter(|it| done.contains(it)).count();
    assert!(paid <= MOST_PAYMENTS, "{fleet}: it paid more than its cap allows");
    done
}
