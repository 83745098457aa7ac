//! Joins a gateway to a console's recorder. Neither crate knows the other.

use std::time::Duration;

use leeway::RunId;
use leeway::ledger::Relayed;
use leeway::loops::Alarm;
use leeway_console::Recorder;
use leeway_gateway::Witness;

pub struct Recording(pub Recorder);

impl Witness for Recording {
    fn turn(&self, run: RunId, turn: Relayed, alarms: Vec<Alarm>) {
        self.0.turn(run, turn, alarms);
    }

    fn response(&self, status: u16, wait: Duration) {
        self.0.response(status, wait);
    }

    fn unreadable(&self) {
        self.0.unreadable();
    }
}
