//! Keeps keys, tokens and passwords out of what is stored of a call.

use std::cell::LazyCell;

use leeway_core::effects::{Call, Declaration};
use leeway_core::ledger::Outcome;
use leeway_core::privacy::{Credentials, Masked};

use crate::config::StoredCredentials;
use crate::{Error, Run};

impl Run {
    /// Whether the credentials in a write are masked. A program that is given a stored result, or a
    /// stored call to recover, would get placeholders, so it must ask for that.
    pub(super) fn masks_credentials_of_writes(&self) -> bool {
        match self.supervisor().config().privacy.credentials {
            Some(chosen) => chosen == StoredCredentials::Masked,
            None => self.masks_writes,
        }
    }

    fn masks_credentials_of(&self, tool: &Declaration) -> bool {
        self.masks_credentials_of_writes()
            || (tool.is_read_only() && !tool.emulated && !self.keeps_credentials())
    }

    fn keeps_credentials(&self) -> bool {
        self.supervisor().config().privacy.credentials == Some(StoredCredentials::AsGiven)
    }

    /// Masks those of `plain`, in what is left of it after redaction.
    pub(super) fn mask_credentials(
        &self,
        tool: &Declaration,
        plain: &Call,
        masked: &mut Masked,
    ) -> Result<(), Error> {
        let masks = self.masks_credentials_of(tool);
        let has_an_identity =
            !tool.is_read_only() && (tool.effect.is_some() || !tool.key.is_empty());
        if tool.is_a_command || !(masks || (self.masks_writes && has_an_identity)) {
            return Ok(());
        }
        // Every worker must name a key across runs alike, whatever it masks.
        let is_spared = |name: &str| tool.is_shared() && tool.is_named_by(name);
        let key = LazyCell::new(|| self.supervisor().any_placeholder_key());
        let credentials = Credentials::of(plain.arguments.json().text());
        let Some(call) = credentials.hide_in_call(
            &|| key.clone(),
            &masked.call,
            is_spared,
            &mut masked.values,
        )?
        else {
            return Ok(());
        };
        if masks {
            masked.call = call;
        }
        if has_an_identity {
            // With a throwaway key it would match nothing, and so be made again.
            self.supervisor().placeholder_key()?;
            // An earlier effect may have been stored under another setting, or by an earlier release.
            self.keep_stored_forms(tool, plain, masked)?;
        }
        Ok(())
    }

    /// An error is never given again, so its credentials are masked in every way in.
    pub(super) fn mask_credentials_in(&self, call: &Call, outcome: Outcome) -> Outcome {
        let rules = self.supervisor().rules();
        let masks = rules
            .toolset
            .get(&call.tool)
            .map_or(self.masks_credentials_of_writes(), |it| self.masks_credentials_of(it));
        if !masks && (outcome.error().is_none() || self.keeps_credentials()) {
            return outcome;
        }
        let key = LazyCell::new(|| self.supervisor().any_placeholder_key());
        Credentials::of(call.arguments.json().text()).hide_in_outcome(&|| key.clone(), outcome)
    }
}
