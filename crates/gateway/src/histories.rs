//! The state of conversations whose history the provider holds.

use std::sync::Arc;

use leeway_formats::{Continues, Unsent, WatchedConversation};

use crate::bounded::Bounded;
use crate::headers::Tenant;

const CAPACITY: usize = 128 << 20;

pub(crate) struct Histories {
    known: Bounded<(Tenant, Continues), Arc<History>>,
}

/// Where a conversation stood after one reply.
pub(crate) struct History {
    pub conversation: WatchedConversation,
    pub unsent: Option<Unsent>,
}

impl Default for Histories {
    fn default() -> Self {
        Self { known: Bounded::new(CAPACITY) }
    }
}

impl Histories {
    pub fn get(&self, tenant: Tenant, name: &Continues) -> Option<Arc<History>> {
        self.known.lock().get(&(tenant, name.clone())).cloned()
    }

    /// Files a history under a reply's id, or under the conversation that the request named, and
    /// gives that name.
    pub fn keep(
        &self,
        tenant: Tenant,
        continues: Option<Continues>,
        id: String,
        history: History,
    ) -> String {
        let name = match continues {
            Some(conversation @ Continues::WatchedConversation(_)) => conversation,
            Some(Continues::Reply(_)) | None => Continues::Reply(id),
        };
        let weight = name.id().len()
            + history.conversation.weight()
            + history.unsent.as_ref().map_or(0, Unsent::bytes);
        let id = name.id().to_owned();
        self.known.lock().insert((tenant, name), Arc::new(history), weight);
        id
    }
}
