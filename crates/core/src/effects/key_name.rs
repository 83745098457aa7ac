//! The name that an operation has among all the runs of its scope.
//!
//! Unlike an identity within a run, it is stored, so how it is derived must never change.

use super::plan::uuid_of;
use super::{Call, CallError, Declaration, Toolset};
use crate::json::Arguments;
use crate::ledger::{Digest, Labels, RunId};
use crate::shared::{Scope, scalar_text};

const KIND: &str = "key";
const ID_BYTES: usize = 16;

/// The ledgers of an operation's key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct KeyName {
    /// One for what the call means, and another if it is spelled otherwise. Ways in and releases
    /// may read a value differently, and calls that are spelled alike must still meet.
    pub ledgers: Vec<RunId>,
}

impl KeyName {
    /// The ledger of the key that people know as `id`, if that is well formed.
    pub fn ledger_of(id: &str) -> Option<RunId> {
        let bytes = hex::decode(id.trim()).ok().filter(|bytes| bytes.len() == ID_BYTES)?;
        Some(RunId::shared(KIND, hex::encode(bytes)))
    }

    /// What people know the key in `ledger` as.
    pub fn id_of(ledger: &RunId) -> &str {
        ledger.as_str().rsplit('/').next().unwrap_or_default()
    }

    /// What people know it as.
    pub fn id(&self) -> &str {
        Self::id_of(&self.ledgers[0])
    }

    /// The same in every run, and in a new store if this one is lost.
    pub fn idempotency_key(&self, occurrence: u64) -> String {
        uuid_of([self.ledgers[0].as_str(), &occurrence.to_string()])
    }
}

impl Toolset {
    /// The key of `call`, in a run with these labels. Nothing if it holds within that run alone.
    pub fn key_name(&self, call: &Call, labels: &Labels) -> Result<Option<KeyName>, CallError> {
        let tool = self.require(&call.tool)?;
        let scope = match &tool.scope {
            Some(Scope::Store) if !tool.emulated => ["", ""],
            Some(Scope::Label(label)) if !tool.emulated => {
                let missing =
                    || CallError::MissingLabel { tool: tool.name.clone(), label: label.clone() };
                [label.as_str(), labels.get(label).ok_or_else(missing)?]
            }
            _ => return Ok(None),
        };
        tool.check_key(&call.arguments)?;
        let reading = self.read_call(call);
        let mut ledgers = vec![ledger(tool, scope, &reading.meant)];
        if !reading.is_masked && reading.spelled != reading.meant {
            ledgers.push(ledger(tool, scope, &reading.spelled));
            ledgers.dedup();
        }
        Ok(Some(KeyName { ledgers }))
    }
}

/// The number 7 and the text "7" are one key, since not every way in knows an argument's type.
fn ledger(tool: &Declaration, scope: [&str; 2], arguments: &Arguments) -> RunId {
    let named = arguments.members().filter(|(name, _)| tool.is_named_by(name));
    let named = Vec::from_iter(
        named.map(|(name, it)| (name, scalar_text(it).unwrap_or_else(|| it.to_owned()))),
    );
    let named = named.iter().flat_map(|(name, value)| [*name, value]);
    let digest = Digest::of_fields(scope.into_iter().chain([tool.operation()]).chain(named));
    RunId::shared(KIND, hex::encode(&digest.0[..ID_BYTES]))
}
