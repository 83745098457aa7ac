//! Keeps redacted values out of what the gateway records.
//!
//! It sees calls and results only as a transcript's text, often cut short, in which no member can be
//! found for certain. So it keeps none of the text of a tool that redacts anything.

use leeway_core::ledger::{Fingerprint, Relayed};
use leeway_core::loops::Alarm;
use leeway_core::privacy::{Credentials, PlaceholderKey};

use crate::Supervisor;
use crate::config::{Content, StoredCredentials};

const WITHHELD: &str = "This is not recorded, since it may quote a redacted value.";

/// Masks the turns of one gateway. It never uses the store, since it is on the path of requests.
pub(crate) struct TurnMask {
    supervisor: Supervisor,
    key: PlaceholderKey,
}

impl TurnMask {
    pub(crate) fn new(supervisor: &Supervisor) -> Self {
        Self { supervisor: supervisor.clone(), key: super::agreement::throwaway_key() }
    }

    pub(crate) fn apply(&self, turn: &mut Relayed, alarms: &mut [Alarm]) {
        let config = self.supervisor.config();
        let redacting = || config.tools.iter().filter(|(_, it)| it.redacts()).map(|(name, _)| name);
        let keeps_none = config.privacy.content == Content::None;
        if config.privacy.credentials != Some(StoredCredentials::AsGiven) {
            for call in &mut turn.calls {
                let credentials = Credentials::of(call.arguments.as_deref().unwrap_or_default());
                for text in call.arguments.iter_mut().chain(&mut call.result) {
                    *text = credentials.masked(text);
                }
            }
        }
        if !keeps_none && redacting().next().is_none() {
            return;
        }
        // A result whose call the provider holds has no tool's name, and may be of any.
        let is_redacted =
            |tool: &str| keeps_none || tool.is_empty() || redacting().any(|name| name == tool);
        for call in turn.calls.iter_mut().filter(|call| is_redacted(&call.tool)) {
            call.arguments = None;
            call.result = None;
            call.fingerprint = self.keyed(call.fingerprint);
            call.result_fingerprint = self.keyed(call.result_fingerprint);
        }
        for alarm in alarms.iter_mut().filter(|alarm| alarm.is_about_a_loop()) {
            // The evidence may quote any recent call, result or reply, and the advice only a call.
            alarm.why = WITHHELD.into();
            if redacting().any(|name| alarm.advice.contains(name)) {
                alarm.advice = WITHHELD.into();
            }
        }
    }

    /// A plain fingerprint would let a guess be tested.
    fn keyed(&self, fingerprint: Fingerprint) -> Fingerprint {
        Fingerprint::of(&[&self.key.of_text(&format!("{fingerprint:?}"))])
    }
}
