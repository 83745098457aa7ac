//! The running totals of `[budget]`, each the last event of a shared ledger.

use std::time::Duration;

use leeway_core::activity::Meter;
use leeway_core::ledger::Event;

use super::Supervisor;
use crate::shared::SharedLedger;
use crate::{Error, host};

/// How long after its last change retention spares one. A session may be resumed much later.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);

impl Supervisor {
    /// Changes the total that `name` stands for, and gives it as it then is. `change` is called again
    /// if another was first.
    #[doc(hidden)]
    pub fn meter(&self, name: &[&str], mut change: impl FnMut(&mut Meter)) -> Result<Meter, Error> {
        let id = SharedLedger::id_of("meter", name);
        let archive = self.archive();
        loop {
            let (mut ledger, last) = SharedLedger::read_last(archive, &id)?;
            let before =
                if let Some(Event::Metered(meter)) = last { meter } else { Meter::default() };
            let mut meter = before.clone();
            change(&mut meter);
            let keep_until = Some(host::now().after(KEPT_FOR));
            if meter == before
                || ledger.append(archive, Event::Metered(meter.clone()), keep_until, |_| {})?
            {
                return Ok(meter);
            }
        }
    }
}
