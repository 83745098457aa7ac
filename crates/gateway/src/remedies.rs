//! What a conversation's provider has refused, so that it is not sent that again.
//!
//! The model's later reasoning is signed for the request that the provider did take.

use std::ops::Range;

use leeway_formats::Screened;

use crate::bounded::Bounded;
use crate::headers::Tenant;

/// How many conversations are remembered.
const CONVERSATIONS: usize = 16_384;
/// A provider that has refused this many of one conversation's edits gets no more.
const MOST_REFUSALS: usize = 16;

/// By the credential, the opening, and the first call.
pub(crate) struct Remedies(Bounded<(Tenant, u64, Option<u64>), Remedy>);

#[derive(Clone, Default)]
pub(crate) struct Remedy {
    /// The numbers of the edits to go without.
    pub left_out: Vec<Range<usize>>,
    /// How many messages get their dialect's second try.
    pub mended: usize,
}

impl Remedies {
    pub fn new() -> Self {
        Self(Bounded::new(CONVERSATIONS))
    }

    pub fn get(&self, tenant: Tenant, screened: &Screened) -> Remedy {
        let conversation = screened.conversation();
        let key = (tenant, conversation.opening(), conversation.first_call());
        self.0.lock().get(&key).cloned().unwrap_or_default()
    }

    pub fn keep(&self, tenant: Tenant, screened: &Screened, mut remedy: Remedy) {
        if remedy.left_out.len() > MOST_REFUSALS {
            let first = remedy.left_out.iter().map(|it| it.start).min().unwrap_or(0);
            remedy.left_out.clear();
            remedy.left_out.push(first..usize::MAX);
        }
        let conversation = screened.conversation();
        self.0.lock().insert(
            (tenant, conversation.opening(), conversation.first_call()),
            remedy,
            1,
        );
    }
}
