//! Follows the upstream's reply, and files what it tells.

use std::sync::Arc;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::{Response, header};
use leeway::loops::{Alarm, Chant, Kind, Level};
use leeway_formats::{
    Continues, Cut, Dialect, ProviderReply, ReplyWatcher, Screen, WatchedConversation,
};

use super::ScreenedRequest;
use crate::Gateway;
use crate::chains::PossibleCaller;
use crate::headers::{RunName, Tenant};
use crate::histories::History;
use crate::relay::{Outgoing, WatchedReply};
use crate::report::Report;
use crate::resends::ResendTicket;
use crate::stream_end;

/// A stream keeps its request, in case it is cut and then continued from, up to this size.
const KEPT_REQUEST_BYTES: usize = 128 << 10;

impl Gateway {
    /// Whether the reply must be read. Any other is read only if it comes uncompressed.
    pub(super) fn reads_reply(&self, exchange: &ScreenedRequest) -> bool {
        exchange.screened.fields.stream
            || exchange.can_be_continued()
            || self.budgets.counts_tokens()
            || exchange.ticket.is_some_and(|ticket| ticket.is_repeat)
            || (exchange.caller.is_some() && exchange.screened.fields.has_tools)
    }

    /// `request` is the body that the reply answers.
    pub(super) fn follow(
        self: &Arc<Self>,
        exchange: ScreenedRequest,
        reply: Response<Incoming>,
        request: &Bytes,
    ) -> Response<Outgoing> {
        let dialect = exchange.screened.dialect;
        if !reply.status().is_success() {
            return self.relay(dialect, reply, None);
        }
        let encoding = reply.headers().get(header::CONTENT_ENCODING);
        if encoding.is_some_and(|name| name != "identity") {
            self.file(exchange.into(), ProviderReply::default(), None);
            return self.relay(dialect, reply, None);
        }
        let is_stream = stream_end::is_stream(dialect, reply.headers());
        let mut watch = if is_stream {
            let settings = self.detector.settings();
            let cuts = settings.watches(Kind::Chanting)
                && !settings.observe_only
                && settings.highest_level > Level::Nudge;
            ReplyWatcher::stream(dialect, cuts.then(Chant::default))
        } else {
            ReplyWatcher::whole(dialect)
        };
        if exchange.caller.is_some() {
            watch.keep_calls();
        }
        let is_named = matches!(exchange.continues, Some(Continues::WatchedConversation(_)));
        let keeps_request = is_stream && exchange.can_be_continued() && !is_named;
        let request =
            (keeps_request && request.len() <= KEPT_REQUEST_BYTES).then(|| request.clone());
        let gateway = Arc::clone(self);
        let pending = AwaitedReply { request, ..exchange.into() };
        let watcher = WatchedReply::new(watch, move |reply, cut| gateway.file(pending, reply, cut));
        self.relay(dialect, reply, Some(watcher))
    }

    fn announce_cut(&self, pending: &AwaitedReply, cut: &Cut) -> Alarm {
        let AwaitedReply { tenant, run, messages, .. } = pending;
        let mut alarm = Alarm::new(
            *messages,
            Kind::Chanting,
            Level::Block,
            cut.why.clone(),
            cut.notice.clone(),
        );
        self.alarms.admit(*tenant, run, &mut alarm);
        if !alarm.ongoing {
            tracing::warn!(%run, "cut: {}: {}", alarm.kind, alarm.why);
        }
        alarm
    }

    /// Keeps what later requests are judged by.
    fn remember(&self, pending: &mut AwaitedReply, reply: &ProviderReply, cut: Option<&Cut>) {
        if let Some(is_empty) = reply.summary.is_empty() {
            if let Some(ticket) = pending.ticket {
                self.resends.replied(ticket, is_empty);
            }
            if let Some(caller) = pending.caller.take() {
                self.chains.replied(caller, reply.summary.calls(), self.detector.settings());
            }
        }
        let output = cut.map_or(&reply.output, |cut| &cut.output);
        if let Some(output) = output.as_ref().filter(|_| pending.conversation.is_some()) {
            self.items.keep(pending.dialect, pending.tenant, output, cut.is_some());
        }
    }

    fn file(&self, mut pending: AwaitedReply, reply: ProviderReply, cut: Option<&Cut>) {
        self.remember(&mut pending, &reply, cut);
        let alarm = cut.map(|cut| self.announce_cut(&pending, cut));
        let AwaitedReply {
            dialect,
            tenant,
            run,
            model,
            estimate,
            conversation,
            continues,
            request,
            report,
            ..
        } = pending;
        if let Some(report) = report {
            report.replied(reply.usage.map(|it| it.total()), estimate, alarm);
        }
        if self.budgets.are_set() {
            let usage = reply.usage.unwrap_or(leeway_core::money::Usage::within(estimate, 0, 0, 0));
            self.budgets.charge(tenant, run, &model, usage);
        }
        let history = conversation.and_then(|conversation| match cut {
            Some(cut) => {
                let unsent =
                    request.and_then(|body| dialect.held_history?.unsent(&body, &cut.notice));
                Some((cut.id.clone()?, History { conversation, unsent }))
            }
            None => {
                let screen = Screen::new(dialect, conversation, None);
                let conversation =
                    screen.read(reply.output?.as_bytes()).ok()?.conversation().clone();
                Some((reply.id?, History { conversation, unsent: None }))
            }
        });
        if let Some((id, history)) = history {
            self.histories.keep(tenant, continues, id, history);
        }
    }
}

/// What is kept of an exchange while its reply passes. It is small, as there may be thousands.
struct AwaitedReply {
    dialect: &'static Dialect,
    tenant: Tenant,
    run: RunName,
    model: String,
    messages: usize,
    /// The request's tokens, which are charged if the upstream reports no usage.
    estimate: u64,
    conversation: Option<WatchedConversation>,
    continues: Option<Continues>,
    request: Option<Bytes>,
    ticket: Option<ResendTicket>,
    caller: Option<PossibleCaller>,
    report: Option<Box<Report>>,
}

impl From<ScreenedRequest> for AwaitedReply {
    fn from(exchange: ScreenedRequest) -> Self {
        let conversation = exchange.screened.conversation();
        Self {
            dialect: exchange.screened.dialect,
            model: exchange.screened.fields.model.clone(),
            messages: conversation.messages(),
            estimate: conversation.tokens(),
            conversation: exchange.can_be_continued().then(|| conversation.clone()),
            tenant: exchange.tenant,
            run: exchange.run,
            continues: exchange.continues,
            request: None,
            ticket: exchange.ticket,
            caller: exchange.caller,
            report: exchange.report,
        }
    }
}
