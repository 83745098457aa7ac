//! What is known of the history that a request continues, when the provider holds that.

use bytes::Bytes;
use leeway_core::links::Link;
use leeway_formats::{Continues, Dialect, Unsent, WatchedConversation};

use crate::Gateway;
use crate::error::GatewayError;
use crate::headers::Tenant;

pub(super) struct HeldBefore {
    pub name: Continues,
    /// The rest comes from the store, where a gateway that guards calls keeps it.
    pub link: Result<Option<Link>, String>,
    owed: Option<Unsent>,
    /// What the model has yet to be told of its calls that were edited.
    pub note: String,
}

impl Gateway {
    pub(super) fn held_before(&self, dialect: &Dialect, body: &[u8]) -> Option<HeldBefore> {
        let name = dialect.held_history?.continues(body)?;
        Some(HeldBefore { name, link: Ok(None), owed: None, note: String::new() })
    }

    /// The same, with what the store has.
    pub(super) async fn look_back(&self, dialect: &Dialect, body: &[u8]) -> Option<HeldBefore> {
        let mut held = self.held_before(dialect, body)?;
        let Some(guard) = &self.guard else { return Some(held) };
        held.link = guard.follow(held.name.id()).await.map(|found| {
            let (link, owed) = found?;
            if let Some(owed) = owed {
                held.owed = Some(Unsent { parent: owed.parent, items: owed.items });
                held.note = owed.note;
            }
            Some(link)
        });
        Some(held)
    }

    /// Where the conversation stood, if that is remembered, and what the provider has yet to get.
    pub(super) fn history(
        &self,
        dialect: &Dialect,
        tenant: Tenant,
        held: &HeldBefore,
    ) -> Result<(Option<WatchedConversation>, Option<Unsent>), GatewayError> {
        let name = match (&held.name, held.owed.as_ref().and_then(|it| it.parent.clone())) {
            (Continues::Reply(_), Some(latest)) => Continues::Reply(latest),
            (name, _) => name.clone(),
        };
        if let Some(history) = self.histories.get(tenant, &name) {
            return Ok((
                Some(history.conversation.clone()),
                held.owed.clone().or(history.unsent.clone()),
            ));
        }
        let unpack = |id| dialect.held_history.and_then(|held| held.unpack(id));
        let unsent = name.own_id().map(|id| unpack(id).ok_or(GatewayError::ForgottenStop));
        Ok((None, held.owed.clone().or(unsent.transpose()?)))
    }

    /// `body`, of a request that asks for no reply, without the ids that the provider does not know.
    pub(crate) async fn without_own_ids(
        &self,
        dialect: &'static Dialect,
        tenant: Tenant,
        body: &Bytes,
    ) -> Result<Option<Bytes>, GatewayError> {
        let repaired = leeway_formats::repaired(dialect, body);
        let Some(held) = self.look_back(dialect, body).await else {
            return Ok(repaired.map(Bytes::from));
        };
        let unsent = self.history(dialect, tenant, &held)?.1;
        let resumed = unsent
            .and_then(|it| dialect.held_history?.resume(&it, repaired.as_deref().unwrap_or(body)));
        Ok(resumed.or(repaired).map(Bytes::from))
    }
}
