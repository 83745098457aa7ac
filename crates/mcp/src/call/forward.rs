//! Letting the server run a call, and recording how that ended before the client hears of it.
//!
//! Nothing that a server answers shows that its tool did not run. The SDKs pass on whatever error a
//! tool raises, with any code, and a tool may act before it asks for input.

use std::time::{Duration, Instant};

use leeway::effects::EffectId;
use leeway::{Context, Json, Notes, Outcome, Permit};
use parking_lot::MutexGuard;

use super::exchange::{Exchange, Flow, OVER};
use super::log;
use super::result::ToolResult;
use crate::message::{INTERNAL_ERROR, Message};
use crate::switchboard::Mail;

/// The call's [receipt](super::receipts::Receipt::given), held until the call's end is recorded.
type Given<'a> = MutexGuard<'a, Option<EffectId>>;

/// How long the result of a write that was given up on is still taken as evidence.
const LATE_RESULTS: Duration = Duration::from_secs(60);

impl Exchange {
    pub(super) fn forward(&mut self, permit: Permit, given: Given) -> Flow {
        if self.is_cancelled() {
            permit.finish(Outcome::NotApplied("it was cancelled before it started".into()))?;
            return OVER;
        }
        let mut has_reached_the_tool = false;
        loop {
            self.session.tell_server(&self.request.as_call_to(permit.tool(), permit.arguments()));
            let answer = match self.next_mail(permit.timeout(), false) {
                Some(Mail::Answer(answer)) => answer,
                Some(Mail::Lost(Outcome::NotApplied(why))) if has_reached_the_tool => {
                    return self.report_loss(permit, Outcome::Failed(why));
                }
                Some(Mail::Lost(outcome)) => return self.report_loss(permit, outcome),
                Some(Mail::Cancelled(notice)) => return self.give_up(permit, Some(&notice), given),
                Some(Mail::Retry(_) | Mail::Forsaken) | None => {
                    return self.give_up(permit, None, given);
                }
            };
            let result = ToolResult::of(&answer);
            let Some(round) = result.as_ref().filter(|result| result.needs_input()) else {
                return self.conclude(permit, &answer, result, given);
            };
            has_reached_the_tool = true;
            if self.park(&answer, round.state()).is_none() {
                permit
                    .finish(Outcome::Failed("the server asked for input, and got none".into()))?;
                return OVER;
            }
        }
    }

    fn conclude(
        &mut self,
        permit: Permit,
        answer: &Message,
        result: Option<ToolResult>,
        mut given: Given,
    ) -> Flow {
        let outcome = self.outcome(answer, result.as_ref());
        *given = permit.effect().filter(|_| outcome.error().is_none());
        let notes = match permit.finish(outcome) {
            Ok(notes) => notes,
            Err(error) => {
                self.decline(&format!(
                    "The call ran, but Leeway cannot record its result: {error}"
                ));
                return OVER;
            }
        };
        log(notes.alarm.as_ref());
        let error =
            answer.error.as_ref().and_then(|error| error.parse::<crate::message::Object>().ok());
        match (result, error) {
            _ if notes == Notes::default() => self.send(answer),
            (Some(result), _) => self.reply(result, &notes),
            (None, Some(error)) => {
                let text = notes.around(&error.get::<String>("message").unwrap_or_default());
                self.send(&Message::error(answer.id.as_ref(), &error.with("message", &text)));
            }
            (None, None) => self.send(answer),
        }
        OVER
    }

    fn outcome(&self, answer: &Message, result: Option<&ToolResult>) -> Outcome {
        let schema = self.session.catalogue.output_schema(&self.request.call.tool);
        match (result, &answer.error) {
            (_, Some(error)) => {
                let message = error.member("message");
                Outcome::Failed(message.as_ref().map_or(error.text().into(), Json::as_prose).into())
            }
            (Some(result), None) => result.outcome(schema.as_deref()),
            (None, None) => Outcome::CutOff("the server's answer is not a result".into()),
        }
    }

    fn report_loss(&mut self, permit: Permit, outcome: Outcome) -> Flow {
        let verdict = match (&outcome, permit.idempotency_key()) {
            (Outcome::NotApplied(_), _) => " The call did not run.",
            (_, Some(_)) => " Its outcome is unknown: it may have taken effect.",
            (_, None) => "",
        };
        let why = format!("{}.{verdict}", outcome.error().unwrap_or_default());
        let notes = permit.finish(outcome).unwrap_or_default();
        self.send(&Message::failure(Some(&self.request.id), INTERNAL_ERROR, &notes.around(&why)));
        OVER
    }

    /// Cancels the call at the server, on the client's `notice` or else for taking too long.
    fn give_up(&mut self, permit: Permit, notice: Option<&Message>, given: Given) -> Flow {
        let why = match notice {
            Some(_) => "the client cancelled it".to_owned(),
            None => format!("it timed out after {:?}", permit.timeout().unwrap_or_default()),
        };
        self.session.tell_server(notice.unwrap_or(&Message::cancellation(&self.request.id, &why)));
        let (context, why) =
            (Context::clone(&permit), format!("{why}, and it may be running still"));
        // The claim is kept, so that a late answer comes here and not to the client.
        let _claim = self.claim.take();
        let notes = permit.finish(Outcome::Abandoned(why.clone())).unwrap_or_default();
        drop(given);
        if notice.is_none() {
            let failure =
                Message::failure(Some(&self.request.id), INTERNAL_ERROR, &notes.around(&why));
            self.session.board.tell_client(&failure);
        }
        let is_awaited = context.idempotency_key().is_some() || notice.is_none();
        if is_awaited
            && !self.session.calls.is_closed()
            && let Some(Mail::Answer(answer)) = self.next_mail(Some(LATE_RESULTS), true)
        {
            context.report_late(self.outcome(&answer, ToolResult::of(&answer).as_ref()))?;
        }
        OVER
    }

    /// The next mail about the request that is with the server.
    fn next_mail(&self, patience: Option<Duration>, is_given_up: bool) -> Option<Mail> {
        let (started, patience) = (Instant::now(), patience.unwrap_or(Duration::MAX));
        loop {
            match self.mail.recv_timeout(patience.saturating_sub(started.elapsed())).ok()? {
                Mail::Answer(answer) if answer.answers() != Some(&self.request.id) => {}
                Mail::Forsaken if !is_given_up || !self.session.calls.is_closed() => {}
                Mail::Cancelled(_) if is_given_up => {}
                mail => return Some(mail),
            }
        }
    }
}
