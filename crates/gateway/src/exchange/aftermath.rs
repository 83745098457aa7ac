//! Follows the upstream's reply, and files what it tells.

use std::sync::Arc;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::{Response, header};
use leeway::loops::{Alarm, Chant, Kind, Level};
use leeway_formats::{Continues, Conversation, Cut, Reply, Screen, Unsent, Watch};

use super::Exchange;
use crate::Gateway;
use crate::chains::Errand;
use crate::headers::{RunName, Tenant};
use crate::histories::History;
use crate::relay::{Outgoing, Watcher};
use crate::repeats::Ticket;
use crate::stream::is_event_stream;
use crate::witness::Report;

/// A stream keeps its request, in case it is cut and then continued from, up to this size.
const KEPT_REQUEST_BYTES: usize = 128 << 10;

impl Gateway {
    /// Whether the reply must be read. Any other is read only if it comes uncompressed.
    pub(super) fn reads_reply(&self, exchange: &Exchange) -> bool {
        exchange.screened.fields.stream
            || exchange.can_be_continued()
            || self.budgets.counts_tokens()
            || exchange.ticket.is_some_and(|ticket| ticket.is_repeat)
            || (exchange.errand.is_some() && exchange.screened.fields.has_tools)
    }

    /// `request` is the body that the reply answers.
    pub(super) fn follow(
        self: &Arc<Self>,
        exchange: Exchange,
        reply: Response<Incoming>,
        request: &Bytes,
    ) -> Response<Outgoing> {
        let api = exchange.api;
        if !reply.status().is_success() {
            return self.relay(api, reply, None);
        }
        let encoding = reply.headers().get(header::CONTENT_ENCODING);
        if encoding.is_some_and(|name| name != "identity") {
            self.file(exchange.into(), Reply::default(), None);
            return self.relay(api, reply, None);
        }
        let is_stream = is_event_stream(reply.headers());
        let mut watch = if is_stream {
            let settings = self.detector.settings();
            let cuts = settings.watches(Kind::Chanting)
                && !settings.observe_only
                && settings.highest_level > Level::Nudge;
            Watch::stream(api, cuts.then(Chant::default))
        } else {
            Watch::whole()
        };
        if exchange.errand.is_some() {
            watch.keep_calls();
        }
        let is_named = matches!(exchange.continues, Some(Continues::Conversation(_)));
        let keeps_request = is_stream && exchange.can_be_continued() && !is_named;
        let request =
            (keeps_request && request.len() <= KEPT_REQUEST_BYTES).then(|| request.clone());
        let (gateway, pending) = (Arc::clone(self), Pending { request, ..exchange.into() });
        let watcher = Watcher::new(watch, move |reply, cut| gateway.file(pending, reply, cut));
        self.relay(api, reply, Some(watcher))
    }

    fn announce_cut(&self, pending: &Pending, cut: &Cut) -> Alarm {
        let Pending { tenant, run, messages, .. } = pending;
        let (why, advice) = (cut.why.clone(), cut.notice.clone());
        let mut alarm = Alarm::new(*messages, Kind::Chanting, Level::Block, why, advice);
        self.alarms.admit(*tenant, run, &mut alarm);
        if !alarm.ongoing {
            tracing::warn!(%run, "cut: {}: {}", alarm.kind, alarm.why);
        }
        alarm
    }

    /// Keeps what later requests are judged by.
    fn remember(&self, pending: &mut Pending, reply: &Reply, cut: Option<&Cut>) {
        if let Some(is_empty) = reply.gist.is_empty() {
            if let Some(ticket) = pending.ticket {
                self.repeats.replied(ticket, is_empty);
            }
            if let Some(errand) = pending.errand.take() {
                self.chains.replied(errand, reply.gist.calls(), self.detector.settings());
            }
        }
        let output = cut.map_or(&reply.output, |cut| &cut.output);
        if let Some(output) = output.as_ref().filter(|_| pending.conversation.is_some()) {
            self.items.keep(pending.tenant, output, cut.is_some());
        }
    }

    fn file(&self, mut pending: Pending, reply: Reply, cut: Option<&Cut>) {
        self.remember(&mut pending, &reply, cut);
        let alarm = cut.map(|cut| self.announce_cut(&pending, cut));
        let Pending { tenant, run, estimate, conversation, continues, request, report, .. } =
            pending;
        if let Some(report) = report {
            report.replied(reply.tokens, estimate, alarm);
        }
        if self.budgets.are_set() {
            self.budgets.charge(tenant, run, reply.tokens.unwrap_or(estimate));
        }
        let history = conversation.and_then(|conversation| match cut {
            Some(cut) => {
                let unsent = request.and_then(|request| Unsent::of(&request, &cut.notice));
                Some((cut.id.clone()?, History { conversation, unsent }))
            }
            None => {
                let after = Screen::continuing(conversation).read(reply.output?.as_bytes()).ok()?;
                Some((
                    reply.id?,
                    History { conversation: after.conversation().clone(), unsent: None },
                ))
            }
        });
        if let Some((id, history)) = history {
            self.histories.keep(tenant, continues, id, history);
        }
    }
}

/// What is kept of an exchange while its reply passes. It is small, as there may be thousands.
struct Pending {
    tenant: Tenant,
    run: RunName,
    messages: usize,
    /// The request's tokens, which are charged if the upstream reports no usage.
    estimate: u64,
    conversation: Option<Conversation>,
    continues: Option<Continues>,
    request: Option<Bytes>,
    ticket: Option<Ticket>,
    errand: Option<Errand>,
    report: Option<Box<Report>>,
}

impl From<Exchange> for Pending {
    fn from(exchange: Exchange) -> Self {
        let can_be_continued = exchange.can_be_continued();
        let Exchange { tenant, run, screened, continues, ticket, errand, report, .. } = exchange;
        let (messages, estimate) =
            (screened.conversation().messages(), screened.conversation().tokens());
        let conversation = can_be_continued.then(|| screened.conversation().clone());
        Self {
            tenant,
            run,
            messages,
            estimate,
            conversation,
            continues,
            request: None,
            ticket,
            errand,
            report,
        }
    }
}
