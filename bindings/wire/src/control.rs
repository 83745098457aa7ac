//! What an operator does to runs: orders and erasure.

use leeway::control::{self, OrderKind, Target};
use leeway::ledger::Timestamp;
use leeway::{Labels, RunId, Supervisor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fault;

/// Which runs are meant. Leaving everything out never means all of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Runs {
    run: Option<String>,
    label: Option<Labels>,
    #[serde(default)]
    all: bool,
}

impl Runs {
    pub(crate) fn read(self) -> Result<Target, Fault> {
        match (self.run, self.label, self.all) {
            (Some(run), None, false) => Ok(Target::Run(run.parse()?)),
            (None, Some(mut label), false) => match label.pop_first() {
                Some((name, value)) if label.is_empty() => Ok(Target::Label { name, value }),
                _ => Err(Fault::invalid("`label` must have one name, with its value")),
            },
            (None, None, true) => Ok(Target::All),
            _ => Err(Fault::invalid(
                "say which runs are meant in just one way: by an id, or by a `label`, or as `all`",
            )),
        }
    }
}

/// A person's order to agents at work. With neither a run nor a label, it is for all runs.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Order {
    /// Its place among the store's orders, from 1.
    number: u64,
    kind: OrderKind,
    run: Option<RunId>,
    label: Option<Labels>,
    by: String,
    why: Option<String>,
    at: Timestamp,
    /// For `tell`, the message, unless it has been erased.
    text: Option<String>,
    /// For `tell`, when it is no longer passed on.
    expires_at: Option<Timestamp>,
}

impl From<control::Order> for Order {
    fn from(order: control::Order) -> Self {
        let (run, label) = match order.target {
            Target::Run(run) => (Some(run), None),
            Target::Label { name, value } => (None, Some(Labels::from([(name, value)]))),
            _ => (None, None),
        };
        Self {
            number: order.number,
            kind: order.kind,
            run,
            label,
            by: order.by,
            why: order.why,
            at: order.at,
            text: order.text,
            expires_at: order.expires_at,
        }
    }
}

/// A run that is left out must not pass for erased, so that is an error.
pub(crate) fn erase(
    supervisor: &Supervisor,
    runs: Target,
    by: &str,
    why: Option<&str>,
) -> Result<Vec<RunId>, Fault> {
    let erasures = match runs {
        Target::Run(run) => {
            supervisor.erase(&run, by, why)?;
            return Ok(vec![run]);
        }
        Target::Label { name, value } => supervisor.erase_by_label(&name, &value, by, why)?,
        _ => return Err(Fault::invalid("runs are erased by their id or by a `label`")),
    };
    let counts = format!(
        "Runs erased: {}. Runs left as they are: {}.",
        erasures.erased.len(),
        erasures.refused.len()
    );
    match erasures.refused.into_iter().next() {
        Some((_, error)) => Err(Fault::from(error).adding(&counts)),
        None => Ok(erasures.erased.into_iter().map(|(run, _)| run).collect()),
    }
}
