//! Letting the server run a call, and recording how that ended before the client hears of it.

use std::time::{Duration, Instant};

use leeway::{Context, Json, Notes, Outcome, Permit};

use super::exchange::{Exchange, Flow, OVER};
use super::log;
use super::result::ToolResult;
use crate::message::{
    INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, Message, PARSE_ERROR,
};
use crate::switchboard::Mail;

/// The errors with which a server turns a request away: JSON-RPC's own, a header that does not
/// match, a missing capability, an unsupported version, and a visit to a URL that must come first.
const TURNED_AWAY: [i32; 8] = [
    PARSE_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    INVALID_PARAMS,
    -32020,
    -32021,
    -32022,
    -32042,
];

/// How long the result of a write that was given up on is still taken as evidence.
const LATE_RESULTS: Duration = Duration::from_secs(60);

impl Exchange {
    pub(super) fn forward(&mut self, permit: Permit) -> Flow {
        let mut is_first_round = true;
        loop {
            if is_first_round && self.mail.try_iter().any(|mail| matches!(mail, Mail::Cancelled(_)))
            {
                permit.finish(Outcome::NotApplied("it was cancelled before it started".into()))?;
                return OVER;
            }
            is_first_round = false;
            self.session.tell_server(&self.request.as_call_to(permit.tool(), permit.arguments()));
            let answer = match self.next_mail(permit.timeout(), false) {
                Some(Mail::Answer(answer)) => answer,
                Some(Mail::Lost(outcome)) => return self.report_loss(permit, outcome),
                Some(Mail::Cancelled(notice)) => return self.give_up(permit, Some(&notice)),
                Some(Mail::Retry(_) | Mail::Forsaken) | None => return self.give_up(permit, None),
            };
            let result = ToolResult::of(&answer);
            let Some(round) = result.as_ref().filter(|result| result.needs_input()) else {
                return self.conclude(permit, &answer, result);
            };
            let state = round.state();
            // A server that carries no state into the next round has done nothing in this one.
            let outcome = if state.is_some() { Outcome::Failed } else { Outcome::NotApplied };
            if self.park(&answer, state).is_none() {
                permit.finish(outcome("the server asked for input, and got none".into()))?;
                return OVER;
            }
        }
    }

    fn conclude(&mut self, permit: Permit, answer: &Message, result: Option<ToolResult>) -> Flow {
        let outcome = self.outcome(answer, result.as_ref());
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
                let why = error
                    .member("message")
                    .as_ref()
                    .map_or(error.text().into(), Json::as_prose)
                    .into();
                let code = error.member("code").and_then(|code| code.parse().ok());
                let is_turned_away = code.is_some_and(|code| TURNED_AWAY.contains(&code));
                if is_turned_away { Outcome::NotApplied(why) } else { Outcome::Failed(why) }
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
    fn give_up(&mut self, permit: Permit, notice: Option<&Message>) -> Flow {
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
    fn next_mail(&self, patience: Option<Duration>, ends_with_client: bool) -> Option<Mail> {
        let (started, patience) = (Instant::now(), patience.unwrap_or(Duration::MAX));
        loop {
            match self.mail.recv_timeout(patience.saturating_sub(started.elapsed())).ok()? {
                Mail::Answer(answer) if answer.answers() != Some(&self.request.id) => {}
                Mail::Forsaken if !ends_with_client => {}
                mail => return Some(mail),
            }
        }
    }
}
