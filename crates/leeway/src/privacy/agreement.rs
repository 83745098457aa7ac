//! What all who share a store must agree on, for equal calls to have equal placeholders.
//!
//! Two workers that disagreed would take one call for two, and make both. So the first says how it
//! is done, in a shared ledger, and a worker that would do otherwise is refused.

use std::collections::HashSet;
use std::sync::Mutex;

use leeway_core::effects::Declaration;
use leeway_core::ledger::{Digest, Entry, Event, RunId};
use leeway_core::privacy::{KeyChoice, PlaceholderKey, Redacted};
use leeway_store::StoreError;
use leeway_store::fork::PerProcess;
use once_cell::race::OnceBox;

use crate::shared::SharedLedger;
use crate::{Error, Supervisor, host};

const SHORTEST_KEY_CHARS: usize = 32;

/// What a supervisor has found the store to agree with.
#[derive(Default)]
pub(crate) struct Redactor {
    key: OnceBox<PlaceholderKey>,
    /// Operations, each with the redacted arguments that are part of its key.
    operations: PerProcess<Mutex<HashSet<Redacted>>>,
}

impl Supervisor {
    /// The store's key. If it has none yet, this chooses it.
    pub(super) fn placeholder_key(&self) -> Result<PlaceholderKey, Error> {
        if let Some(key) = self.redactor().key.get() {
            return Ok(key.clone());
        }
        let variable = self.config().privacy.key_env.clone();
        let own = variable.as_deref().map(read_variable).transpose()?;
        let proposal = Event::RedactionKeyChosen(match &own {
            Some(own) => KeyChoice::External { check: own.check() },
            None => KeyChoice::Stored { key: hex::encode(host::random::<32>()) },
        });
        let Event::RedactionKeyChosen(choice) = self.agree(key_ledger(), proposal)? else {
            return Err(self.archive().events_missing(&key_ledger()).into());
        };
        let key = match (choice, own) {
            (KeyChoice::Stored { key }, None) => PlaceholderKey::new(key.as_bytes()),
            (KeyChoice::External { check }, Some(own)) if check == own.check() => own,
            (choice, own) => return Err(Error::Invalid(mismatch(&choice, own.is_some()))),
        };
        Ok(self.redactor().key.get_or_init(|| Box::new(key)).clone())
    }

    /// The store's key if this process can have it, and else one that hides as well but matches
    /// nothing. That will do where no identity rests on a placeholder.
    pub(super) fn any_placeholder_key(&self) -> PlaceholderKey {
        self.placeholder_key().unwrap_or_else(|_| throwaway_key())
    }

    /// The same, for a process that decides reviews. It may lack the workers' settings, so it must
    /// not be the one that chooses.
    pub(super) fn chosen_placeholder_key(&self) -> PlaceholderKey {
        match self.archive().store().and_then(|store| store.run(&key_ledger())) {
            Ok(Some(ledger)) if ledger.length > 0 => self.any_placeholder_key(),
            _ => throwaway_key(),
        }
    }

    /// A key across runs is named by placeholders where it is redacted, and else by values. So every
    /// tool of its operation must redact it alike, and always.
    pub(super) fn check_redacted_key(&self, tool: &Declaration) -> Result<(), Error> {
        if tool.emulated || !tool.is_shared() {
            return Ok(());
        }
        let own = Redacted::of_key(tool);
        let agreed = host::per_process(&self.redactor().operations);
        if host::lock(&agreed).contains(&own) {
            return Ok(());
        }
        let ledger = RunId::shared("privacy", Digest::of_fields([own.tool.as_str()]));
        match self.agree(ledger, Event::RedactionSet(own.clone()))? {
            Event::RedactionSet(first) if first != own => Err(Error::Invalid(format!(
                "`{}` was not run: this store's keys of the operation `{}` were made with {:?} of \
                the key redacted, and with {:?} none would hold; put `redact` back, or start afresh \
                under another `operation`",
                tool.name, own.tool, first.arguments, own.arguments
            ))),
            _ => {
                host::lock(&agreed).insert(own);
                Ok(())
            }
        }
    }

    /// The one event of a ledger that is kept for ever. It is `proposal`, unless another came first.
    fn agree(&self, id: RunId, proposal: Event) -> Result<Event, StoreError> {
        let mut ledger = SharedLedger::new(id.clone());
        let mut first = None;
        ledger.catch_up(self.archive(), |entry: &Entry| first = Some(entry.event.clone()))?;
        if first.is_none() {
            ledger.append(self.archive(), proposal, None, |it| first = Some(it.event.clone()))?;
        }
        first.ok_or_else(|| self.archive().events_missing(&id))
    }
}

pub(super) fn throwaway_key() -> PlaceholderKey {
    PlaceholderKey::new(&host::random::<32>())
}

fn key_ledger() -> RunId {
    RunId::shared("privacy", "key")
}

fn read_variable(name: &str) -> Result<PlaceholderKey, Error> {
    let secret = std::env::var(name).unwrap_or_default();
    if secret.trim().chars().count() < SHORTEST_KEY_CHARS {
        return Err(Error::Invalid(format!(
            "`privacy.key_env` names the variable `{name}`, which must hold a key of \
            {SHORTEST_KEY_CHARS} characters or more"
        )));
    }
    Ok(PlaceholderKey::new(secret.trim().as_bytes()))
}

fn mismatch(choice: &KeyChoice, has_own: bool) -> String {
    let (made_with, remedy) = match (choice, has_own) {
        (KeyChoice::Stored { .. }, _) => {
            ("a key that it keeps itself", "take `privacy.key_env` out")
        }
        (_, true) => ("another key than that of `privacy.key_env`", "give this process that key"),
        (_, false) => ("a key that is kept outside it", "name its variable in `privacy.key_env`"),
    };
    format!(
        "this store's placeholders are made with {made_with}, and under a second key a call could \
        run twice; {remedy}"
    )
}
