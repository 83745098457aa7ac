//! Reads a request, starting from what is already known of its conversation.

use std::fmt::Display;
use std::sync::atomic::Ordering;

use hyper::HeaderMap;
use leeway::config::Recording;
use leeway_formats::{Api, Continues, Conversation, ReadError, Screen, Screened, Unsent};

use super::Exchange;
use crate::Gateway;
use crate::checkpoints::Prefixes;
use crate::headers::{RunName, Tenant};
use crate::refusal::Refusal;

/// Reading more than this takes long enough that the thread's other requests should move on.
const QUICK_BYTES: usize = 256 << 10;

impl Gateway {
    /// Returns `None` for a request that cannot be read, which is then forwarded as it is.
    pub(super) fn screen(
        &self,
        api: Api,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Option<Exchange>, Refusal> {
        let tenant = Tenant::of(headers, &self.secret);
        let continues = (api == Api::Responses).then(|| Continues::of(body)).flatten();
        let (screened, unsent) = match &continues {
            Some(name) => {
                let (conversation, unsent) = self.history(tenant, name)?;
                (self.read(Screen::continuing(conversation), tenant, body), unsent)
            }
            None => (self.read_from_checkpoint(api, tenant, headers, body), None),
        };
        let screened = match screened {
            Ok(screened) => screened,
            Err(ReadError::TooDeep) => return Err(Refusal::TooDeep),
            Err(error) => return Ok(self.count_unreadable(error)),
        };
        let api = if api == Api::Chat && screened.looks_anthropic { Api::Messages } else { api };
        let run = RunName::of(headers, screened.conversation());
        Ok(Some(Exchange {
            api,
            tenant,
            run,
            screened,
            continues,
            unsent,
            ticket: None,
            errand: None,
            report: None,
        }))
    }

    pub(super) fn count_unreadable<T>(&self, reason: impl Display) -> Option<T> {
        let count = self.unreadable.fetch_add(1, Ordering::Relaxed) + 1;
        self.witness.iter().for_each(|witness| witness.unreadable());
        tracing::warn!("forwarded a request unread ({count} so far): {reason}");
        None
    }

    /// A history that is not remembered starts afresh, since detection fails open.
    fn history(
        &self,
        tenant: Tenant,
        name: &Continues,
    ) -> Result<(Conversation, Option<Unsent>), Refusal> {
        if let Some(history) = self.histories.get(tenant, name) {
            return Ok((history.conversation.clone(), history.unsent.clone()));
        }
        let unsent = name.own_id().map(|id| Unsent::from_id(id).ok_or(Refusal::ForgottenStop));
        Ok((Conversation::new(self.detector.clone()), unsent.transpose()?))
    }

    fn read_from_checkpoint(
        &self,
        api: Api,
        tenant: Tenant,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Screened, ReadError> {
        let prefixes = Prefixes::of(body, api, tenant.within_run(headers, &self.secret));
        self.checkpoints.resume(&prefixes, |found| {
            let start =
                || Screen::new(api, Conversation::new(self.detector.clone()), self.max_tokens);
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
