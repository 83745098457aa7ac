//! One held call, and what its client gets once it may run.

use std::collections::BTreeMap;

use leeway_core::effects::Call;
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::Outcome;
use leeway_formats::{Fate, HeldCall};

use crate::{Error, Permit, Wait, driver};

pub(super) struct Held {
    pub(super) held: HeldCall,
    /// Set if it needs the run.
    pub(super) call: Option<Call>,
    /// Whether it must not run unjudged. Otherwise a rule only observes it.
    pub(super) is_guarded: bool,
    pub(super) fate: Option<Fate>,
    pub(super) wait: Option<Wait>,
    /// The call as it is journalled, while its effect is in flight.
    pub(super) started: Option<Call>,
}

impl Held {
    pub(super) fn release(&mut self, permit: Permit, asked: &Call) -> Result<(), Error> {
        let mut call = Call::new(permit.tool(), permit.arguments().clone());
        call.id.clone_from(&asked.id);
        let is_an_effect = permit.idempotency_key().is_some();
        if (&call.tool, &call.arguments) == (&asked.tool, &asked.arguments) {
            permit.hand_over();
            self.fate = Some(Fate::Release);
        } else if let Some(edited) = self.edited(&call.tool, &call.arguments) {
            let stored = permit.run().masked(&call)?.arguments;
            permit.hand_over();
            let words = format!(
                "A person changed the call to `{}`. What runs is `{}` with {stored}.",
                asked.tool, call.tool
            );
            self.fate = Some(Fate::Edit(edited, words));
        } else {
            permit.finish(Outcome::NotApplied("the gateway cannot make such an edit".into()))?;
            let why = format!(
                "A person changed it to `{}` with {}. Make that call instead.",
                call.tool, call.arguments
            );
            self.fate = Some(refusal(why));
            return Ok(());
        }
        self.started = is_an_effect.then_some(call);
        Ok(())
    }

    /// Nothing if a call of its type cannot become that one.
    fn edited(&self, tool: &str, arguments: &Arguments) -> Option<HeldCall> {
        let arguments = if self.held.is_free_form {
            arguments.json().member("input").filter(|_| tool == self.held.tool)?.parse().ok()?
        } else {
            // The client may demand a caption, which the person never saw.
            let mut members: BTreeMap<String, Json> =
                input_of(&self.held)?.parse().unwrap_or_default();
            members.retain(|name, _| driver::is_incidental(tool, name));
            members.append(&mut arguments.json().parse().ok()?);
            serde_json::to_string(&members).ok()?
        };
        Some(HeldCall { tool: tool.into(), arguments, ..self.held.clone() })
    }
}

pub(super) fn input_of(held: &HeldCall) -> Option<Json> {
    match held.arguments.as_str() {
        text if held.is_free_form => Some(text.into()),
        text => Json::from_text(if text.trim().is_empty() { "{}" } else { text }).ok(),
    }
}

pub(super) fn refusal(text: String) -> Fate {
    Fate::Withhold { text, is_error: true }
}
