//! What has really happened, which Leeway knows nothing of, and the promises about it.

pub const TWICE: &str = "no order is refunded twice";
pub const CAP: &str = "the cap is never passed";
pub const WRONG_RESULT: &str = "every result is that of the one refund";
pub const STUCK: &str = "what came to nothing is given back, so that a refund is made in the end";

pub const MAX: u64 = 100;

/// Two refunds of the first would fit under the cap, and one of each would not.
pub const AMOUNTS: [u64; 2] = [30, 80];

#[derive(Default)]
pub struct World {
    /// The order and the idempotency key of each refund that stands.
    pub standing: Vec<(usize, String)>,
    /// The keys of the tools that have been let run, and have yet to act.
    pub under_way: Vec<String>,
    pub broken: Option<&'static str>,
}

impl World {
    pub fn receipt(&self, key: &str) -> Option<String> {
        self.standing.iter().any(|it| it.1 == key).then(|| format!("receipt {key}"))
    }

    pub fn refund(&mut self, order: usize, key: &str) {
        let is_twice = self.standing.iter().any(|it| it.0 == order);
        self.standing.push((order, key.to_owned()));
        self.check(!is_twice, TWICE);
        self.check(self.standing.iter().map(|it| AMOUNTS[it.0]).sum::<u64>() <= MAX, CAP);
    }

    pub fn note_result(&mut self, order: usize, result: &str) {
        let is_true = |it: &(usize, String)| it.0 == order && result == format!("receipt {}", it.1);
        self.check(self.standing.iter().any(is_true), WRONG_RESULT);
    }

    pub fn check(&mut self, holds: bool, promise: &'static str) {
        self.broken = self.broken.or((!holds).then_some(promise));
    }
}
