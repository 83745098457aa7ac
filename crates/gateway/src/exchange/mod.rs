//! One screened request, from its body to its reply.

mod forward;
mod reply;
mod screening;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use hyper::Response;
use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use leeway::Labels;
use leeway::loops::{Alarm, Level};
use leeway_formats::{Continues, Dialect, Screened, StopCause, StopReply, Unsent};

use crate::Gateway;
use crate::chains::{ChainRequest, PossibleCaller};
use crate::control::Listener;
use crate::error::GatewayError;
use crate::headers::{self, RunName, Tenant};
use crate::histories::History;
use crate::relay::{Outgoing, own_response};
use crate::report::Report;
use crate::resends::ResendTicket;

/// A request that has been read.
struct ScreenedRequest {
    tenant: Tenant,
    run: RunName,
    screened: Screened,
    continues: Option<Continues>,
    /// Input from before a stop, which the upstream is still owed.
    unsent: Option<Unsent>,
    /// The body with its edits and with people's messages, if it has any of those messages.
    with_messages: Option<Bytes>,
    ticket: Option<ResendTicket>,
    caller: Option<PossibleCaller>,
    report: Option<Box<Report>>,
}

impl Gateway {
    pub(crate) async fn exchange(
        self: &Arc<Self>,
        dialect: &'static Dialect,
        head: Parts,
        body: Incoming,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let received = self.intake.receive(&head.headers, body).await?;
        let labels = headers::labels(&head.headers)?;
        let read = match &received.plain {
            Ok(plain) => self.screen(dialect, &head, plain)?.map(|exchange| (exchange, plain)),
            Err(reason) => self.count_unreadable(reason),
        };
        let Some((mut exchange, plain)) = read else {
            self.admit_unread(RunName::in_headers(&head.headers), &labels).await?;
            let reply =
                self.send(dialect, head, forward::SentBody::Original(received.raw.clone())).await?;
            return Ok(self.relay(dialect, reply, None));
        };
        // Before all that counts requests, so that a client which tries again is in no loop.
        if let Some(stop) = self.wait_out_pause(Some(&exchange.run), &labels).await? {
            self.add_messages(&mut exchange, &labels, plain, false).await;
            return Ok(self.stop(exchange, plain, StopCause::Order(&stop)));
        }
        if !labels.is_empty() {
            self.recorder.remark(exchange.run.id(), labels.clone(), None);
        }
        let halt = self.check_across_requests(&mut exchange, &head.headers, plain);
        let conversation = exchange.screened.conversation();
        let mut over_budget = self.budgets.check(exchange.tenant, &exchange.run, conversation);
        let observe_only = self.detector.settings().observe_only;
        let stopped = conversation.stopped().cloned();
        self.announce(&mut exchange, over_budget.as_mut());
        let report = Report::new(
            &self.recorder,
            &exchange.run,
            &mut exchange.screened,
            over_budget.as_ref(),
        );
        exchange.report = Some(Box::new(report));
        let stop = stopped.or(over_budget.or(halt).filter(|_| !observe_only));
        let takes_news = stop.is_none() && exchange.is_the_agents_own(&head.headers);
        self.add_messages(&mut exchange, &labels, plain, takes_news).await;
        match stop {
            Some(alarm) => Ok(self.stop(exchange, plain, StopCause::Alarm(&alarm))),
            None => self.forward(exchange, head, received.raw.clone(), plain).await,
        }
    }

    /// Adds what people have told the run before, and with `takes_news` what they tell it now.
    async fn add_messages(
        &self,
        exchange: &mut ScreenedRequest,
        labels: &Labels,
        body: &Bytes,
        takes_news: bool,
    ) {
        let in_force = self.control.in_force().await;
        let ScreenedRequest { run, screened, continues, .. } = &*exchange;
        let is_a_nameless_opening = matches!(run, RunName::Opening(_)) && !exchange.has_begun();
        if in_force.last_message() == 0 || is_a_nameless_opening {
            return;
        }
        let run = run.id();
        let known = self.control.messages_at_once(&run, labels, &in_force);
        if known.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let request = Listener {
            run,
            labels: labels.clone(),
            dialect: screened.dialect,
            body: screened.edited(body).map_or_else(|| body.clone(), Bytes::from),
            held: if continues.is_some() { screened.conversation().messages() } else { 0 },
            takes_news,
        };
        exchange.with_messages = self.control.add_messages(request, known).await;
    }

    /// Adds the alarms that no one transcript shows, and returns one that is a stop.
    fn check_across_requests(
        &self,
        exchange: &mut ScreenedRequest,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Option<Alarm> {
        let settings = self.detector.settings();
        let request = ChainRequest {
            dialect: exchange.screened.dialect,
            tenant: exchange.tenant,
            body,
            is_subagent: headers::is_subagent(headers),
            continues: exchange.continues.is_some(),
        };
        let (caller, handed_down) = self.chains.check(&request, &mut exchange.screened, settings);
        let (ticket, resent) = self.resends.check(exchange.tenant, &exchange.screened, settings);
        exchange.caller = caller;
        exchange.ticket = ticket;
        let mut alarms = handed_down.into_iter().chain(resent);
        exchange.screened.alarms.extend(alarms.clone());
        alarms.find(|alarm| alarm.level == Level::Stop)
    }

    /// Logs the request's new alarms, and marks the others as ongoing.
    fn announce(&self, exchange: &mut ScreenedRequest, over_budget: Option<&mut Alarm>) {
        let ScreenedRequest { tenant, run, screened, .. } = exchange;
        let messages = screened.conversation().messages();
        self.alarms.note_request(*tenant, run, messages, over_budget.is_some());
        let mode = if self.detector.settings().observe_only { " (observed only)" } else { "" };
        for alarm in screened.alarms.iter_mut().chain(over_budget) {
            self.alarms.admit(*tenant, run, alarm);
            if let Alarm { level, kind, why, ongoing: false, .. } = alarm {
                tracing::warn!(%run, "{level}{mode}: {kind}: {why}");
            }
        }
    }

    fn stop(
        &self,
        exchange: ScreenedRequest,
        body: &Bytes,
        cause: StopCause<'_>,
    ) -> Response<Outgoing> {
        let now = leeway::now().0 / 1000;
        let unique = self.secret.hash_one(self.stops.fetch_add(1, Ordering::Relaxed));
        let mut stop = StopReply::new(
            exchange.screened.dialect,
            &exchange.screened.fields,
            cause,
            now,
            unique,
        );
        if exchange.can_be_continued() {
            let unsent = stop.leave_unsent(exchange.edited(body).as_ref().unwrap_or(body));
            let history =
                History { conversation: exchange.screened.conversation().clone(), unsent };
            self.histories.keep(
                exchange.tenant,
                exchange.continues.clone(),
                stop.id().into(),
                history,
            );
        }
        let (media_type, body) = stop.render();
        let mut response = own_response(media_type, body);
        if let Ok(kind) = HeaderValue::try_from(cause.kind()) {
            response.headers_mut().insert(headers::STOP, kind);
        }
        response
    }
}

impl ScreenedRequest {
    /// Whether it is a turn of the run's main conversation, where a person's message belongs.
    ///
    /// A coding agent also asks for titles and summaries under its session's name. And an opening
    /// that names no run is the same on every day that a job runs.
    fn is_the_agents_own(&self, headers: &HeaderMap) -> bool {
        let Screened { fields, .. } = &self.screened;
        let is_a_known_opening = match self.run {
            RunName::Header(_) => fields.has_tools || headers::has_own_run_name(headers),
            RunName::Opening(_) => false,
        };
        let is_a_side_request = fields.is_probe || headers::is_subagent(headers);
        (self.has_begun() || is_a_known_opening) && !is_a_side_request
    }

    fn has_begun(&self) -> bool {
        self.screened.conversation().turns() > 0 || self.continues.is_some()
    }

    /// Whether a later request may name this one's reply in place of sending the history.
    fn can_be_continued(&self) -> bool {
        self.screened.dialect.held_history.is_some()
            && (!self.screened.fields.unstored || self.continues.is_some())
    }

    /// The body to send on, or `None` if it is the client's own.
    fn edited(&self, body: &Bytes) -> Option<Bytes> {
        let edited = self.with_messages.clone();
        let edited = edited.or_else(|| self.screened.edited(body).map(Bytes::from));
        self.resumed(edited.as_ref().unwrap_or(body)).or(edited)
    }

    fn resumed(&self, body: &Bytes) -> Option<Bytes> {
        self.screened.dialect.held_history?.resume(self.unsent.as_ref()?, body).map(Bytes::from)
    }
}
