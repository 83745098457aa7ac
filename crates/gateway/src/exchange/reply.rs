//! Follows the upstream's reply, and files what it tells.

use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;
use hyper::body::Incoming;
use leeway::config::Recording;
use leeway::loops::{Alarm, Chant, Kind, Level};
use leeway_core::money::Usage;
use leeway_formats::{
    Continues, Cut, Dialect, ProviderReply, ReplyWatcher, Screen, WatchedConversation,
};
use tokio::runtime::Handle;

use super::ScreenedRequest;
use crate::Gateway;
use crate::budgets::Account;
use crate::chains::PossibleCaller;
use crate::decoding::is_compressed;
use crate::guard::Linking;
use crate::headers::Tenant;
use crate::histories::History;
use crate::reading::{Filing, WatchedReply, is_stream};
use crate::relay::Relay;
use crate::report::Report;
use crate::resends::ResendTicket;
use crate::sender::RunName;

/// A stream keeps its request, in case it is cut and then continued from, up to this size.
const KEPT_REQUEST_BYTES: usize = 128 << 10;

impl Gateway {
    /// Whether so much rests on the reply that it is asked for without compression.
    pub(super) fn reads_reply(&self, exchange: &ScreenedRequest) -> bool {
        exchange.screened.fields.stream
            || exchange.guarding.is_some()
            || exchange.can_be_continued()
            || self.budgets.counts_tokens()
            || exchange.ticket.is_some_and(|ticket| ticket.is_repeat)
            || (exchange.caller.is_some() && exchange.screened.fields.has_tools)
    }

    /// `request` is the body that the reply answers. It also says whether the reply is a stream.
    pub(super) fn follow(
        self: &Arc<Self>,
        mut exchange: ScreenedRequest,
        reply: Response<Incoming>,
        request: &Bytes,
        needs_plain_bytes: bool,
    ) -> (Response<Relay>, bool) {
        let dialect = exchange.screened.dialect;
        let is_stream = is_stream(dialect, reply.headers(), exchange.screened.fields.stream);
        if !reply.status().is_success() {
            exchange.note_failure(format_args!("the upstream answered {}", reply.status()));
            return (self.relay(dialect, reply, is_stream, None, false), is_stream);
        }
        let mut watch = if is_stream {
            let settings = self.detector.settings();
            let cuts = settings.watches(Kind::Chanting)
                && !settings.observe_only
                && !is_compressed(reply.headers())
                && settings.highest_level > Level::Nudge;
            ReplyWatcher::stream_for(dialect, &exchange.screened.fields, cuts.then(Chant::default))
        } else {
            ReplyWatcher::whole(dialect)
        };
        if exchange.caller.is_some() {
            watch.keep_calls();
        }
        if self.judge.is_some() && exchange.is_judged() {
            watch.keep_text();
        }
        let is_named = matches!(exchange.continues, Some(Continues::WatchedConversation(_)));
        let keeps_request = is_stream && exchange.can_be_continued() && !is_named;
        let request =
            (keeps_request && request.len() <= KEPT_REQUEST_BYTES).then(|| request.clone());
        let gateway = Arc::clone(self);
        let pending = AwaitedReply { request, ..exchange.into() };
        let watcher = WatchedReply::new(watch, move |reply, cut| gateway.file(pending, reply, cut));
        (self.relay(dialect, reply, is_stream, Some(watcher), needs_plain_bytes), is_stream)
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

    /// No request may follow a reply that ends the agent's turn, so the judge is asked about it now.
    fn ask_about_answer(&self, pending: &AwaitedReply, reply: &ProviderReply) {
        let text = reply.summary.kept_text().filter(|_| reply.summary.hands_back());
        let question = || {
            pending
                .judged
                .as_ref()?
                .conversation()
                .questioner()?
                .after_answer(pending.messages, text?)
        };
        if let Some((judge, question)) = self.judge.as_ref().zip(question()) {
            judge.ask_at_once(pending.run.id(), question);
        }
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

    fn file(
        self: Arc<Self>,
        mut pending: AwaitedReply,
        reply: ProviderReply,
        cut: Option<&Cut>,
    ) -> Option<Filing> {
        self.remember(&mut pending, &reply, cut);
        self.ask_about_answer(&pending, &reply);
        let alarm = cut.map(|cut| self.announce_cut(&pending, cut));
        let AwaitedReply {
            dialect,
            tenant,
            model,
            estimate,
            conversation,
            continues,
            request,
            report,
            account,
            linking,
            ..
        } = pending;
        let estimate = Usage::within(estimate, 0, 0, reply.summary.tokens());
        if let Some(report) = report {
            report.replied(&reply, estimate, self.budgets.prices(), alarm);
        }
        if let Some(account) = &account {
            self.budgets.charge(account, &model, reply.usage.unwrap_or(estimate));
        }
        let history = conversation.and_then(|conversation| match cut {
            Some(cut) => {
                let unsent =
                    request.and_then(|body| dialect.held_history?.unsent(&body, &cut.notice));
                Some((cut.id.clone()?, History { conversation, unsent }))
            }
            None => {
                let screen = Screen::new(dialect, conversation, None);
                let screen = screen.keeping_content(self.recording == Recording::Content);
                let conversation =
                    screen.read(reply.output?.as_bytes()).ok()?.conversation().clone();
                Some((reply.id?, History { conversation, unsent: None }))
            }
        });
        let name = history.map(|(id, history)| self.histories.keep(tenant, continues, id, history));
        let linking = linking.zip(name);
        let runtime =
            Handle::try_current().ok().filter(|_| account.is_some() || linking.is_some())?;
        Some(runtime.spawn(async move {
            if let Some(account) = account {
                self.budgets.sync(&account).await;
            }
            if let Some((linking, name)) = linking
                && let Err(why) = linking.link(name, None).await
            {
                self.warnings.once(format!("other replicas cannot tell whose a reply is: {why}"));
            }
        }))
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
    /// Set if there is a judge.
    judged: Option<Arc<Screen>>,
    continues: Option<Continues>,
    request: Option<Bytes>,
    ticket: Option<ResendTicket>,
    caller: Option<PossibleCaller>,
    report: Option<Box<Report>>,
    account: Option<Arc<Account>>,
    linking: Option<Box<Linking>>,
}

impl From<ScreenedRequest> for AwaitedReply {
    fn from(exchange: ScreenedRequest) -> Self {
        let conversation = exchange.screened.conversation();
        Self {
            dialect: exchange.screened.dialect,
            model: exchange.screened.fields.model.clone(),
            messages: conversation.messages(),
            estimate: conversation.tokens().saturating_add(exchange.screened.fields.tokens),
            conversation: exchange.can_be_continued().then(|| conversation.clone()),
            judged: conversation.questioner().map(|_| Arc::clone(&exchange.screened.after)),
            tenant: exchange.tenant,
            run: exchange.run,
            continues: exchange.continues,
            request: None,
            ticket: exchange.ticket,
            caller: exchange.caller,
            report: exchange.report,
            account: exchange.account,
            linking: exchange.linking,
        }
    }
}
