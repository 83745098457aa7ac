//! One screened request, from its body to its reply.

mod forward;
mod guarding;
mod held;
mod opinions;
mod reply;
mod screening;
mod stop;

use std::sync::Arc;

use bytes::Bytes;
use hyper::Response;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use leeway::Labels;
use leeway::loops::{Alarm, Level};
use leeway_core::judge::Opinions;
use leeway_formats::{Continues, Dialect, Places, Screened, StopCause, Unsent};

pub(crate) use self::forward::SentBody;
use crate::Gateway;
use crate::budgets::Account;
use crate::chains::{ChainRequest, PossibleCaller};
use crate::control::Listener;
use crate::error::GatewayError;
use crate::guard::{Guarding, Linking};
use crate::headers::{self, Tenant};
use crate::relay::Outgoing;
use crate::remedies::Remedy;
use crate::report::Report;
use crate::resends::ResendTicket;
use crate::sender::{RunName, Sender};

/// A request that has been read.
struct ScreenedRequest {
    tenant: Tenant,
    sender: Sender,
    run: RunName,
    /// The run of its main conversation, whose budget and journal it shares.
    session: RunName,
    screened: Screened,
    continues: Option<Continues>,
    /// Input that the upstream is still owed: from before a stop, or for calls that were withheld.
    unsent: Option<Unsent>,
    /// What its model is owed of calls that were edited.
    note: String,
    remedy: Remedy,
    /// The body with its edits and with people's and the judge's messages, if it has any of those.
    with_messages: Option<Bytes>,
    opinions: Option<Arc<Opinions>>,
    ticket: Option<ResendTicket>,
    caller: Option<PossibleCaller>,
    report: Option<Box<Report>>,
    account: Option<Arc<Account>>,
    guarding: Option<Box<Guarding>>,
    linking: Option<Box<Linking>>,
}

impl Gateway {
    pub(crate) async fn exchange(
        self: &Arc<Self>,
        dialect: &'static Dialect,
        head: Parts,
        body: Incoming,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let received = self.intake.receive(&head.headers, body).await?;
        let mut labels = headers::labels(&head.headers)?;
        let mut link = Ok(None);
        let read = match &received.plain {
            Ok(plain) => {
                let held = self.look_back(dialect, plain).await;
                link = held.as_ref().map_or(link, |it| it.link.clone());
                self.screen(dialect, &head, plain, held)?.map(|exchange| (exchange, plain))
            }
            Err(reason) => self.count_unreadable(reason),
        };
        let Some((mut exchange, plain)) = read else {
            return Box::pin(self.forward_unread(dialect, head, received.raw.clone(), &labels))
                .await;
        };
        // By this label, an order for a session reaches its subagents too.
        if let Some(session) = &exchange.sender.session
            && (exchange.run != exchange.session || self.guard.is_some())
        {
            labels.entry("session".into()).or_insert_with(|| session.clone());
        }
        // Yesterday's run of a scheduled job had the same opening as today's.
        let is_new = matches!(exchange.session, RunName::Opening(_))
            && exchange.screened.conversation().turns() == 0;
        exchange.account = self.budgets.account(&head, &exchange.session, &labels, is_new);
        self.start_guarding(&mut exchange, (&head, plain), &labels, link).await?;
        // Before all that counts requests, so that a client which tries again is in no loop.
        if let Some(stop) = self.wait_out_pause(Some(&exchange.run), &labels).await? {
            self.add_messages(&mut exchange, &labels, plain, false).await;
            return Ok(Box::pin(self.stop(exchange, plain, StopCause::Order(&stop))).await);
        }
        if !labels.is_empty() {
            self.recorder.remark(exchange.run.id(), labels.clone(), None);
        }
        if self.judge.is_some() {
            Box::pin(self.heed_judge(&mut exchange, plain)).await;
        }
        let halt = self.check_across_requests(&mut exchange, plain);
        let conversation = exchange.screened.conversation();
        let mut over_budget = match &exchange.account {
            Some(account) => Box::pin(self.budgets.check(account, conversation)).await,
            None => None,
        };
        let observe_only = self.detector.settings().observe_only;
        let stopped = conversation.stopped().filter(|it| !exchange.is_lifted(it)).cloned();
        self.announce(&mut exchange, over_budget.as_mut());
        let report = Report::new(
            &self.recorder,
            &exchange.run,
            &mut exchange.screened,
            over_budget.as_ref(),
        );
        exchange.report = Some(Box::new(report));
        let stop = stopped.or(over_budget.or(halt).filter(|_| !observe_only));
        let takes_news = stop.is_none() && exchange.is_the_agents_own();
        self.add_messages(&mut exchange, &labels, plain, takes_news).await;
        match stop {
            Some(alarm) => Ok(Box::pin(self.stop(exchange, plain, StopCause::Alarm(&alarm))).await),
            None => self.forward(exchange, head, received.raw.clone(), plain).await,
        }
    }

    /// Adds the judge's notes, what people have told the run before, and with `takes_news` what they
    /// tell it now.
    async fn add_messages(
        &self,
        exchange: &mut ScreenedRequest,
        labels: &Labels,
        body: &Bytes,
        takes_news: bool,
    ) {
        let in_force = self.control.in_force().await;
        let ScreenedRequest { run, screened, opinions, .. } = &*exchange;
        let is_a_nameless_opening = matches!(run, RunName::Opening(_)) && !exchange.has_begun();
        let notes = opinions.iter().flat_map(|it| it.notes());
        let notes = Vec::from_iter(notes.map(|(place, advice)| (*place, Places::note_of(advice))));
        let known = match in_force.last_message() == 0 || is_a_nameless_opening {
            true => Some(Vec::new()),
            false => self.control.messages_at_once(&run.id(), labels, &in_force),
        };
        if known.as_ref().is_some_and(Vec::is_empty) && notes.is_empty() {
            return;
        }
        let request = Listener {
            run: run.id(),
            labels: labels.clone(),
            dialect: screened.dialect,
            body: screened.edited(body).map_or_else(|| body.clone(), Bytes::from),
            held: exchange.held_messages(),
            takes_news,
        };
        exchange.with_messages = self.control.add_messages(request, known, notes).await;
    }

    /// Adds the alarms that no one transcript shows, and returns one that is a stop.
    fn check_across_requests(&self, exchange: &mut ScreenedRequest, body: &[u8]) -> Option<Alarm> {
        let settings = self.detector.settings();
        let request = ChainRequest {
            dialect: exchange.screened.dialect,
            tenant: exchange.tenant,
            body,
            is_subagent: exchange.sender.is_a_subagent,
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
}

impl ScreenedRequest {
    /// Whether it is a turn of the run's main conversation, where a person's message belongs.
    ///
    /// A coding agent also asks for titles and summaries under its session's name. And an opening
    /// that names no run is the same on every day that a job runs.
    fn is_the_agents_own(&self) -> bool {
        let Screened { fields, .. } = &self.screened;
        let is_a_known_opening = match self.run {
            RunName::Header(_) | RunName::Stored(_) => {
                fields.has_tools || self.sender.has_chosen_a_name()
            }
            RunName::Opening(_) => false,
        };
        let is_a_side_request =
            fields.is_probe || self.sender.is_a_subagent || self.sender.is_aside;
        (self.has_begun() || is_a_known_opening) && !is_a_side_request
    }

    fn note_failure(&mut self, why: impl ToString) {
        if let Some(report) = &mut self.report {
            report.failed(why);
        }
    }

    /// See [`Places::read`].
    fn held_messages(&self) -> usize {
        if self.continues.is_some() { self.screened.conversation().messages() } else { 0 }
    }

    fn has_begun(&self) -> bool {
        self.screened.conversation().turns() > 0 || self.continues.is_some()
    }

    /// Whether a later request may name this one's reply in place of sending the history.
    fn can_be_continued(&self) -> bool {
        let held = self.screened.dialect.held_history;
        held.is_some_and(|held| held.keeps_reply(&self.screened.fields) || self.continues.is_some())
    }

    /// Whether it has an edit that could be why the provider has rejected it, and that it can go without.
    fn can_do_with_less(&self) -> bool {
        self.screened.has_optional_edits() || self.with_messages.is_some()
    }

    /// The body to send on, or `None` if it is the client's own.
    fn edited(&self, body: &Bytes) -> Option<Bytes> {
        let dialect = self.screened.dialect;
        let mut edited =
            self.with_messages.clone().or_else(|| self.screened.edited(body).map(Bytes::from));
        let mut edit = |change: &dyn Fn(&[u8]) -> Option<Vec<u8>>| {
            edited = change(edited.as_ref().unwrap_or(body)).map(Bytes::from).or(edited.take());
        };
        if self.remedy.mended > 0 {
            edit(&|body| (dialect.second_try?.mend)(body, self.remedy.mended).ok());
        }
        if !self.note.is_empty() {
            edit(&|body| Places::read(dialect, body, 0).with_last(&self.note));
        }
        edit(&|body| dialect.held_history?.resume(self.unsent.as_ref()?, body));
        edited
    }
}
