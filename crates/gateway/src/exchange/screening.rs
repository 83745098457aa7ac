//! Reads a request, starting from what is already known of its conversation.

use std::fmt::Display;
use std::sync::atomic::Ordering;

use hyper::HeaderMap;
use hyper::http::request::Parts;
use leeway::config::Recording;
use leeway::relay::Traffic;
use leeway_formats::{
    Continues, Dialect, ReadError, Screen, Screened, Unsent, WatchedConversation,
};

use super::ScreenedRequest;
use crate::Gateway;
use crate::checkpoints::Prefixes;
use crate::error::GatewayError;
use crate::headers::{RunName, Tenant};

/// Reading more than this takes long enough that the thread's other requests should move on.
const QUICK_BYTES: usize = 256 << 10;

impl Gateway {
    /// Returns `None` for a request that cannot be read, which is then forwarded as it is.
    pub(super) fn screen(
        &self,
        dialect: &'static Dialect,
        head: &Parts,
        body: &[u8],
    ) -> Result<Option<ScreenedRequest>, GatewayError> {
        let tenant = Tenant::of(dialect, head, &self.secret);
        let continues = dialect.held_history.and_then(|held| held.continues(body));
        let (screened, unsent) = match &continues {
            Some(name) => {
                let (conversation, unsent) = self.history(dialect, tenant, name)?;
                (self.read(Screen::new(dialect, conversation, None), tenant, body), unsent)
            }
            None => (self.read_from_checkpoint(dialect, tenant, &head.headers, body), None),
        };
        let mut screened = match screened {
            Ok(screened) => screened,
            Err(ReadError::TooDeep) => return Err(GatewayError::TooDeep),
            Err(error) => return Ok(self.count_unreadable(error)),
        };
        (dialect.complete)(head, &mut screened);
        let run = RunName::of(&head.headers, screened.conversation());
        Ok(Some(ScreenedRequest {
            tenant,
            run,
            screened,
            continues,
            unsent,
            with_messages: None,
            ticket: None,
            caller: None,
            report: None,
        }))
    }

    pub(super) fn count_unreadable<T>(&self, reason: impl Display) -> Option<T> {
        let count = self.unreadable.fetch_add(1, Ordering::Relaxed) + 1;
        self.recorder.count(Traffic::Unreadable);
        tracing::warn!("forwarded a request unread ({count} so far): {reason}");
        None
    }

    /// A history that is not remembered starts afresh, since detection fails open.
    fn history(
        &self,
        dialect: &Dialect,
        tenant: Tenant,
        name: &Continues,
    ) -> Result<(WatchedConversation, Option<Unsent>), GatewayError> {
        if let Some(history) = self.histories.get(tenant, name) {
            return Ok((history.conversation.clone(), history.unsent.clone()));
        }
        let unpack = |id| dialect.held_history.and_then(|held| held.unpack(id));
        let unsent = name.own_id().map(|id| unpack(id).ok_or(GatewayError::ForgottenStop));
        Ok((WatchedConversation::new(self.detector.clone()), unsent.transpose()?))
    }

    fn read_from_checkpoint(
        &self,
        dialect: &'static Dialect,
        tenant: Tenant,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Screened, ReadError> {
        let prefixes = Prefixes::of(body, dialect, tenant.within_run(headers, &self.secret));
        self.checkpoints.resume(&prefixes, |found| {
            let start = || {
                Screen::new(
                    dialect,
                    WatchedConversation::new(self.detector.clone()),
                    self.max_tokens,
                )
            };
            self.read(found.unwrap_or_else(start), tenant, body)
        })
    }

    fn read(&self, screen: Screen, tenant: Tenant, body: &[u8]) -> Result<Screened, ReadError> {
        let screen = screen.keeping_content(self.recording == Recording::Content);
        let is_quick = body.len() - screen.offset() <= QUICK_BYTES;
        let read = || screen.read_recalling(body, &|id| self.items.get(tenant, id));
        if is_quick { read() } else { tokio::task::block_in_place(read) }
    }
}
