//! One call, from the supervisor's verdict to the client's answer.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use leeway::effects::Effect;
use leeway::{Begin, Notes, Outcome, Refusal, Run, Source};

use super::receipts::Receipt;
use super::result::ToolResult;
use super::{Leg, Parked, Request, log};
use crate::catalogue::Obstacle;
use crate::message::Message;
use crate::proxy::Session;
use crate::switchboard::{Claim, Mail};

/// How long the client's user may take over a form.
pub(super) const FORM_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// `Break` once there is no more to do for the call.
pub(super) type Flow = Result<ControlFlow<()>, leeway::Error>;
pub(super) const OVER: Flow = Ok(ControlFlow::Break(()));
pub(super) const AGAIN: Flow = Ok(ControlFlow::Continue(()));

pub(super) struct Exchange {
    pub session: Arc<Session>,
    /// The client's latest request.
    pub request: Request,
    /// None once that is answered or cancelled.
    pub claim: Option<Claim>,
    pub receipt: Arc<Receipt>,
    pub mail: Receiver<Mail>,
    pub progress_sent: u32,
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.session.calls.running.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Exchange {
    pub fn new(
        session: Arc<Session>,
        leg: Leg,
        receipt: Arc<Receipt>,
        mail: Receiver<Mail>,
    ) -> Self {
        let Leg { request, claim } = leg;
        Self { session, request, claim: Some(claim), receipt, mail, progress_sent: 0 }
    }

    pub fn conduct(mut self) {
        let judged = match self.session.catalogue.prepare(&self.session, &self.request) {
            Ok(misfit) => self.judge(misfit.as_deref()).map_err(|error| error.to_string()),
            Err(Obstacle::Version(error)) => {
                return self.send(&Message::error(Some(&self.request.id), &error));
            }
            Err(Obstacle::Settings(why)) => Err(why),
        };
        if let Err(why) = judged {
            tracing::warn!("{why}");
            self.decline(&format!("Leeway could not carry out the call: {why}"));
        }
    }

    /// `misfit` says why the arguments do not fit the tool's schema, if they do not.
    fn judge(&mut self, misfit: Option<&str>) -> Result<(), leeway::Error> {
        let (run, receipt) = (self.session.run()?, Arc::clone(&self.receipt));
        if let Some(why) = misfit
            && !self.is_recorded(&run)?
        {
            // As a failed step, it is a loop like any other if the model insists.
            let notes = run.report(&self.request.call, Outcome::Failed(why.into()))?;
            log(notes.alarm.as_ref());
            self.reply(ToolResult::error(why), &notes);
            return Ok(());
        }
        loop {
            self.session.calls.receipts.take_back(&self.request.call.tool, &run)?;
            let mut given = receipt.given.lock();
            if self.is_cancelled() {
                return Ok(());
            }
            let (begin, alarm) = run.begin_with_alarm(&self.request.call)?;
            let flow = match begin {
                Begin::Run(permit) if let Some(why) = misfit => {
                    let notes = permit.finish(Outcome::NotApplied(why.into()))?;
                    self.reply(ToolResult::error(why), &notes);
                    OVER
                }
                Begin::Run(permit) => self.forward(permit, given),
                Begin::Wait(wait) => {
                    drop(given);
                    self.wait(&run, &wait)
                }
                Begin::Reply(reply) => {
                    if let Source::Replayed(effect) = reply.source {
                        *given = Some(effect);
                    }
                    let schema = self.session.catalogue.output_schema(&self.request.call.tool);
                    self.reply(ToolResult::restore(&reply.result, schema.as_deref()), &reply.notes);
                    OVER
                }
                Begin::Refused(refusal) => {
                    let text = match &refusal {
                        Refusal::LoopBlocked(alarm) => {
                            log(Some(alarm));
                            format!("Leeway did not run `{}`. {refusal}", self.request.call.tool)
                        }
                        _ => {
                            log(alarm.as_ref());
                            refusal.to_string()
                        }
                    };
                    self.decline(&text);
                    OVER
                }
                Begin::Compensate(permit) | Begin::Reconcile(permit) => {
                    permit.finish(Outcome::Failed("an MCP server has no hook for that".into()))?;
                    AGAIN
                }
            };
            if flow?.is_break() {
                return Ok(());
            }
        }
    }

    /// A call that ran under another schema must get its result, or the model would correct it
    /// into a second effect.
    fn is_recorded(&self, run: &Run) -> Result<bool, leeway::Error> {
        let call = &self.request.call;
        let Some(tool) = self.session.supervisor.tool(&call.tool) else { return Ok(false) };
        let terms = |arguments| tool.declaration().terms(arguments);
        let (effects, wanted) = (run.effects()?, terms(&call.arguments));
        let stands = |it: &&Effect| it.stands() && it.intent.tool == call.tool;
        Ok(effects.iter().filter(stands).any(|it| terms(&it.intent.arguments) == wanted))
    }

    /// For use only while no answer is awaited, since it drops all other mail.
    pub fn is_cancelled(&self) -> bool {
        self.mail.try_iter().any(|mail| matches!(mail, Mail::Cancelled(_)))
    }

    /// Answers the client's latest request, unless that needs no answer any more.
    pub fn send(&mut self, answer: &Message) {
        // The claim goes first, since the client may use the id again as soon as it has the answer.
        if self.claim.take().map(drop).is_some() && !self.session.board.reaches_client(answer) {
            self.session.calls.receipts.cancel(&self.request.id);
        }
    }

    pub fn reply(&mut self, mut result: ToolResult, notes: &Notes) {
        result.annotate(
            notes,
            self.session.catalogue.output_schema(&self.request.call.tool).as_deref(),
        );
        self.send(&result.into_answer(&self.request));
    }

    /// Tells the model why it gets no result.
    pub fn decline(&mut self, why: &str) {
        self.reply(ToolResult::error(why), &Notes::default());
    }

    /// Sends an `input_required` answer, and waits for the client to repeat the call. Returns the
    /// request that was answered, if it does.
    pub fn park(&mut self, answer: &Message, state: Option<String>) -> Option<Request> {
        let session = Arc::clone(&self.session);
        let (receipt, call) = (Arc::clone(&self.receipt), self.request.call.clone());
        let claim = session.board.claim_new(&receipt.mailbox);
        let id = claim.id.clone();
        session.calls.parked.lock().push(Parked { claim, call, state, receipt });
        self.send(answer);

        let deadline = Instant::now() + FORM_PATIENCE;
        let mut mail = None;
        while !session.calls.is_closed() && !matches!(mail, Some(Mail::Retry(_) | Mail::Forsaken)) {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok(next) = self.mail.recv_timeout(left) else { break };
            mail = Some(next);
        }
        session.calls.parked.lock().retain(|parked| parked.claim.id != id);
        // The retry may have come just before the call was taken off the list.
        let leg = mail.into_iter().chain(self.mail.try_iter()).find_map(|mail| match mail {
            Mail::Retry(leg) => Some(leg),
            _ => None,
        })?;
        (self.claim, self.progress_sent) = (Some(leg.claim), 0);
        Some(std::mem::replace(&mut self.request, leg.request))
    }
}
