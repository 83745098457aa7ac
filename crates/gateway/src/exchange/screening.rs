//! Reads a request, starting from what is already known of its conversation.

use std::fmt::Display;
use std::sync::atomic::Ordering;

use hyper::http::request::Parts;
use leeway::config::Recording;
use leeway::relay::Traffic;
use leeway_formats::{Dialect, ReadError, Screen, Screened, WatchedConversation, id_hash};

use super::ScreenedRequest;
use super::held::HeldBefore;
use crate::Gateway;
use crate::checkpoints::Prefixes;
use crate::error::GatewayError;
use crate::headers::Tenant;
use crate::remedies::Remedy;
use crate::sender::{RunName, Sender};

/// Reading more than this takes long enough that the thread's other requests should move on.
const QUICK_BYTES: usize = 256 << 10;

impl Gateway {
    /// Returns `None` for a request that cannot be read, which is then forwarded as it is.
    pub(super) fn screen(
        &self,
        dialect: &'static Dialect,
        head: &Parts,
        body: &[u8],
        held: Option<HeldBefore>,
    ) -> Result<Option<ScreenedRequest>, GatewayError> {
        let tenant = Tenant::of(dialect, head, &self.secret);
        let mut sender = Sender::of(&head.headers);
        let history = held.as_ref().map(|held| self.history(dialect, tenant, held)).transpose()?;
        let (known, unsent) = history.unwrap_or_default();
        let screened = if held.is_some() {
            // A history that is not remembered starts afresh, since detection fails open.
            let conversation =
                known.unwrap_or_else(|| WatchedConversation::new(self.detector.clone()));
            self.read(Screen::new(dialect, conversation, None), tenant, body)
        } else {
            self.read_from_checkpoint(dialect, tenant, &sender, body)
        };
        let mut screened = match screened {
            Ok(screened) => screened,
            Err(ReadError::TooDeep) => return Err(GatewayError::TooDeep),
            Err(error) => return Ok(self.count_unreadable(error)),
        };
        (dialect.complete)(head, &mut screened);
        sender.read(&screened, held.is_some() || screened.conversation().turns() > 0);
        // With only results to open it, a history that nobody knows would share every such one's journal.
        let is_wordless = self.guard.is_some() && screened.conversation().opening() == 0;
        let forgotten =
            held.as_ref().filter(|_| is_wordless).map(|it| RunName::Opening(id_hash(it.name.id())));
        let linked = held.as_ref().and_then(|it| it.link.as_ref().ok()?.as_ref());
        let session =
            (sender.named_session().or(linked.map(|link| RunName::Stored(link.run.clone()))))
                .or(forgotten)
                .unwrap_or_else(|| sender.opening(&screened, body));
        let has_a_remedy = held.is_none() && screened.has_edits();
        let remedy =
            if has_a_remedy { self.remedies.get(tenant, &screened) } else { Remedy::default() };
        remedy.left_out.iter().for_each(|numbers| screened.leave_out(numbers.clone()));
        Ok(Some(ScreenedRequest {
            tenant,
            run: sender.run(&session),
            session,
            sender,
            screened,
            continues: held.as_ref().map(|it| it.name.clone()),
            unsent,
            note: held.map(|it| it.note).unwrap_or_default(),
            remedy,
            with_messages: None,
            opinions: None,
            ticket: None,
            caller: None,
            report: None,
            account: None,
            guarding: None,
            linking: None,
        }))
    }

    pub(super) fn count_unreadable<T>(&self, reason: impl Display) -> Option<T> {
        let count = self.unreadable.fetch_add(1, Ordering::Relaxed) + 1;
        self.recorder.count(Traffic::Unreadable);
        tracing::warn!("forwarded a request unread ({count} so far): {reason}");
        None
    }

    fn read_from_checkpoint(
        &self,
        dialect: &'static Dialect,
        tenant: Tenant,
        sender: &Sender,
        body: &[u8],
    ) -> Result<Screened, ReadError> {
        let named = sender.named_session().map(|session| sender.run(&session));
        let prefixes = Prefixes::of(body, dialect, tenant.within_run(named, &self.secret));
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
