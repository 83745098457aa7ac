//! Gets a request ready for the calls in its reply to be guarded.

use std::sync::Arc;

use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Response, header};
use leeway::Labels;
use leeway_core::links::Link;
use leeway_formats::{Continues, Dialect};

use super::ScreenedRequest;
use super::forward::{IDENTITY, SentBody};
use crate::Gateway;
use crate::error::GatewayError;
use crate::guard::{GuardedTurn, Guarding};
use crate::reading::is_stream;
use crate::relay::{Outgoing, relayed};
use crate::sender::{RunName, Sender};

impl Gateway {
    /// With no transcript to go by, no guarded call in its reply can be let through.
    pub(super) async fn forward_unread(
        self: &Arc<Self>,
        dialect: &'static Dialect,
        mut head: Parts,
        body: Bytes,
        labels: &Labels,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let sender = Sender::of(&head.headers);
        self.admit_unread(sender.named_session(), labels).await?;
        let session = sender.named_session().unwrap_or_else(RunName::unknown);
        let mut guarding = None;
        if let Some(guard) = &self.guard {
            head.headers.insert(header::ACCEPT_ENCODING, IDENTITY);
            let new = Guarding::new(
                self,
                guard,
                dialect,
                (&head, &Bytes::new()),
                (&sender, &session),
                labels,
            )?;
            guarding.insert(new).doubt = Some("its request cannot be read".into());
        }
        let reply = self.send(dialect, head, SentBody::Original(body)).await?;
        let guarding = guarding.filter(|_| reply.status().is_success());
        let is_stream = is_stream(dialect, reply.headers(), false);
        let reply = self.relay(dialect, reply, is_stream, None, guarding.is_some());
        match guarding {
            Some(guarding) => guarding.guard(reply, Bytes::new(), is_stream).await,
            None => Ok(relayed(reply)),
        }
    }

    /// Takes in the results that the request brings, and gets ready for its reply's calls.
    pub(super) async fn start_guarding(
        self: &Arc<Self>,
        exchange: &mut ScreenedRequest,
        request: (&Parts, &Bytes),
        labels: &Labels,
        link: Result<Option<Link>, String>,
    ) -> Result<(), GatewayError> {
        let Some(guard) = &self.guard else { return Ok(()) };
        let ScreenedRequest { screened, sender, session, .. } = exchange;
        if screened.fields.is_background {
            return Err(GatewayError::Background);
        }
        let mut guarding =
            Guarding::new(self, guard, screened.dialect, request, (sender, session), labels)?;
        match link {
            Ok(link) => guarding.scene.link = link,
            Err(why) => guarding.doubt = Some(why),
        }
        if let Some(run) = guarding.run_of_hooks(&exchange.run, &exchange.screened).await {
            exchange.run = RunName::Stored(run);
        }
        let screened = &exchange.screened;
        guarding.hear(screened);
        let conversation = screened.conversation();
        let named = match &exchange.continues {
            Some(Continues::WatchedConversation(id)) => Some(id.clone()),
            _ => None,
        };
        guarding.turn = Some(GuardedTurn {
            tenant: exchange.tenant,
            run: exchange.run.clone(),
            account: exchange.account.clone(),
            looping: conversation.may_block().then(|| conversation.clone()),
            opinions: None,
            held_for_judge: None,
            is_structured: screened.fields.is_structured,
            kept_as: exchange.can_be_continued().then_some(named),
        });
        // A client that has sent its history once will do so again.
        if exchange.can_be_continued()
            && (exchange.continues.is_some() || conversation.turns() == 0)
        {
            exchange.linking = guarding.linking().map(Box::new);
        }
        exchange.guarding = Some(guarding);
        Ok(())
    }
}
