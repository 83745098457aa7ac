//! The latest requests, to tell when one is sent again after an empty reply.

use std::time::Instant;

use leeway::loops::{Alarm, Kind, Settings};
use leeway_core::resends::{Resends, Sent};
use leeway_formats::Screened;

use crate::bounded::Bounded;
use crate::headers::Tenant;

/// How many requests are remembered.
const REQUESTS: usize = 20_000;

pub(crate) struct ResendCounts {
    known: Bounded<(Tenant, u64), Resends>,
    origin: Instant,
}

/// A request whose reply is to be counted.
#[derive(Clone, Copy)]
pub(crate) struct ResendTicket {
    key: (Tenant, u64),
    sent: Sent,
    /// Whether the request has been seen before.
    pub is_repeat: bool,
}

impl Default for ResendCounts {
    fn default() -> Self {
        Self { known: Bounded::new(REQUESTS), origin: Instant::now() }
    }
}

impl ResendCounts {
    pub fn check(
        &self,
        tenant: Tenant,
        screened: &Screened,
        settings: &Settings,
    ) -> (Option<ResendTicket>, Option<Alarm>) {
        if screened.fields.is_probe || !settings.watches(Kind::EmptyReplies) {
            return (None, None);
        }
        let key = (tenant, screened.digest());
        let mut known = self.known.lock();
        let earlier = known.get(&key).copied();
        let mut resends = earlier.unwrap_or_default();
        let last = screened.conversation().messages().saturating_sub(1);
        let (sent, alarm) = resends.send(self.origin.elapsed(), last, settings);
        known.insert(key, resends, 1);
        (Some(ResendTicket { key, sent, is_repeat: earlier.is_some() }), alarm)
    }

    pub fn replied(&self, ticket: ResendTicket, is_empty: bool) {
        let mut known = self.known.lock();
        let mut resends = known.get(&ticket.key).copied().unwrap_or_default();
        resends.replied(ticket.sent, is_empty, self.origin.elapsed());
        known.insert(ticket.key, resends, 1);
    }
}
