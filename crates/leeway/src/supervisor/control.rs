//! Giving orders to agents at work.

/// The orders in force, as this process last read them. SEAM: control
#[derive(Default)]
pub(crate) struct Orders {}
