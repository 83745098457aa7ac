//! What a snapshot keeps of effects that are long over: just enough to tell when a call may concern
//! one. Two fingerprints that collide cost only a reading of the whole ledger, or a skipped number.
//!
//! They stay packed as bytes, since a hook reads them all for each call.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Call, Declaration, Effect, EffectId};
use crate::ledger::Digest;

/// An effect's id, and then a fingerprint of its tool and arguments, whose last bit says that it stands.
type Trace = [Half; 2];

/// No ledger is so long that an id needs more.
type Half = [u8; 6];

type Short = [u8; 4];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traces {
    /// In the order of their ids.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    effects: Vec<u8>,
    /// A short fingerprint of each of their call ids and arguments, sorted.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    details: Vec<u8>,
}

impl Traces {
    pub(crate) fn len(&self) -> usize {
        self.traces().len()
    }

    pub(crate) fn has(&self, id: EffectId) -> bool {
        self.traces().binary_search_by_key(&id, id_of).is_ok()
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
        same.map(move |trace| (id_of(trace), trace[1] == fingerprints[1]))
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
            let [_, _, id @ ..] = effect.id().0.to_be_bytes();
            traces.push([id, fingerprint(identity, effect.stands())]);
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

fn id_of(trace: &Trace) -> EffectId {
    EffectId(trace[0].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
}

fn fingerprint(identity: Digest, stands: bool) -> Half {
    let mut fingerprint: Half = identity.0.as_chunks().0[0];
    fingerprint[5] = fingerprint[5] & !1 | u8::from(stands);
    fingerprint
}

fn short<const N: usize>(fields: [&str; N]) -> Short {
    Digest::of_fields(fields).0.as_chunks().0[0]
}

fn pack<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn unpack<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)
}
