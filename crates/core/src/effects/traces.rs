//! What a snapshot keeps of effects that are long over: just enough to tell when a call may concern
//! one. Two fingerprints that collide cost only a reading of the whole ledger, or a skipped number.
//!
//! They stay packed as bytes, since a hook reads them all for each call.

use serde::{Deserialize, Serialize};

use super::{Call, Declaration, Effect, EffectId};
use crate::ledger::Digest;

/// An effect's id, and then a fingerprint of its tool and arguments, whose last bit says that it stands.
type Trace = [[u8; 8]; 2];

type Short = [u8; 4];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traces {
    /// In the order of their ids.
    #[serde(with = "hex")]
    effects: Vec<u8>,
    /// A short fingerprint of each of their call ids and arguments, sorted.
    #[serde(with = "hex")]
    details: Vec<u8>,
}

impl Traces {
    pub(crate) fn len(&self) -> usize {
        self.traces().len()
    }

    pub(crate) fn has(&self, id: EffectId) -> bool {
        self.traces().binary_search_by_key(&id.0.to_be_bytes(), |trace| trace[0]).is_ok()
    }

    pub(super) fn has_call_id(&self, call_id: &str) -> bool {
        self.has_detail(short([call_id]))
    }

    /// Whether an effect of the call's tool may have had the same value for this argument.
    pub(super) fn has_argument(&self, call: &Call, name: &str) -> bool {
        let mut members = members_of(call).filter(|member| member.0 == name);
        members.any(|(name, value)| self.has_detail(short([&call.tool, name, value])))
    }

    /// The effects that have this identity if their tool has no `key` and nothing `volatile`,
    /// oldest first, each with whether it stands.
    pub(super) fn with_identity(&self, identity: Digest) -> impl Iterator<Item = (EffectId, bool)> {
        let fingerprints = [fingerprint(identity, false), fingerprint(identity, true)];
        let same = self.traces().iter().filter(move |trace| fingerprints.contains(&trace[1]));
        same.map(move |trace| (EffectId(u64::from_be_bytes(trace[0])), trace[1] == fingerprints[1]))
    }

    pub(crate) fn add<'a>(
        &mut self,
        effects: impl Iterator<Item = &'a Effect>,
        call_ids: &[String],
    ) {
        let mut traces = self.traces().to_vec();
        let mut details = self.details.as_chunks().0.to_vec();
        details.extend(call_ids.iter().map(|id| short([id.as_str()])));
        for effect in effects {
            let call = effect.intent.call();
            let identity = Declaration::new(&call.tool).identity(&call.arguments);
            traces.push([effect.id().0.to_be_bytes(), fingerprint(identity, effect.stands())]);
            details.extend(members_of(&call).map(|(name, value)| short([&call.tool, name, value])));
        }
        traces.sort();
        details.sort();
        details.dedup();
        self.effects = traces.into_flattened().into_flattened();
        self.details = details.into_flattened();
    }

    fn traces(&self) -> &[Trace] {
        self.effects.as_chunks().0.as_chunks().0
    }

    fn has_detail(&self, wanted: Short) -> bool {
        self.details.as_chunks().0.binary_search(&wanted).is_ok()
    }
}

/// Its arguments as they are spelled, and as they are converted.
fn members_of(call: &Call) -> impl Iterator<Item = (&str, &str)> {
    call.arguments.members().chain(call.received.iter().flat_map(|it| it.values.members()))
}

fn fingerprint(identity: Digest, stands: bool) -> [u8; 8] {
    let mut fingerprint: [u8; 8] = identity.0.as_chunks().0[0];
    fingerprint[7] = fingerprint[7] & !1 | u8::from(stands);
    fingerprint
}

fn short<const N: usize>(fields: [&str; N]) -> Short {
    Digest::of_fields(fields).0.as_chunks().0[0]
}
