//! Letting the server run a call, and recording how that ended before the client hears of it.
//!
//! Nothing that a server answers shows that its tool did not run. The SDKs pass on whatever error a
//! tool raises, with any code, and a tool may act before it asks for input.

use std::time::{Duration, Instant};

use leeway::{Context, Error, Notes, Outcome, Permit};

use super::client::ClientCall;
use super::orders::with_messages;
use super::result::{ToolResult, pass_on};
use crate::message::{INTERNAL_ERROR, RawMap, RpcMessage};
use crate::router::Mail;

/// How long the result of a write that was given up on is still taken as evidence.
const LATE_RESULTS: Duration = Duration::from_secs(60);

pub(super) fn to_server(client: &mut ClientCall, permit: Permit) -> Result<(), Error> {
    if client.is_cancelled() {
        let why = "it was cancelled before it started";
        return permit.finish(Outcome::NotApplied(why.into())).map(drop);
    }
    let mut has_reached_the_tool = false;
    loop {
        client.proxy.send_to_server(&client.request.as_call_to(permit.tool(), permit.arguments()));
        let answer = match next_mail(client, permit.timeout(), false) {
            Some(Mail::Answer(answer)) => answer,
            Some(Mail::Lost(Outcome::NotApplied(why))) if has_reached_the_tool => {
                break report_loss(client, permit, Outcome::Failed(why));
            }
            Some(Mail::Lost(outcome)) => break report_loss(client, permit, outcome),
            Some(Mail::Cancelled(notice)) => return cancel(client, permit, Some(&notice)),
            Some(Mail::Retry(..) | Mail::GivenUp) | None => return cancel(client, permit, None),
        };
        let result = ToolResult::of(&answer);
        let Some(round) = result.as_ref().filter(|result| result.needs_input()) else {
            break conclude(client, permit, &answer, result);
        };
        has_reached_the_tool = true;
        if client.park(&answer, round.state()).is_none() {
            let why = "the server asked for input, and got none";
            return permit.finish(Outcome::Failed(why.into())).map(drop);
        }
    }
    Ok(())
}

fn conclude(
    client: &mut ClientCall,
    permit: Permit,
    answer: &RpcMessage,
    result: Option<ToolResult>,
) {
    let run = permit.run().clone();
    let mut finished = permit.finish(outcome(client, answer, result.as_ref()));
    if result.as_ref().is_some_and(ToolResult::takes_notes) {
        finished = finished.map(|notes| with_messages(&run, notes));
    }
    let error = answer.error.as_ref().and_then(|error| error.parse::<RawMap>().ok());
    match (finished, result, error) {
        (Err(why), ..) => {
            client.decline(&format!("The call ran, but Leeway cannot record its result: {why}"));
        }
        (Ok(notes), ..) if notes == Notes::default() => client.send(answer),
        (Ok(notes), Some(result), _) => client.reply(result, &notes),
        (Ok(notes), None, Some(error)) => {
            let text = pass_on(&notes, &error.get::<String>("message").unwrap_or_default());
            client.send(&RpcMessage::error(answer.id.as_ref(), &error.with("message", &text)));
        }
        (Ok(_), None, None) => client.send(answer),
    }
}

fn outcome(client: &ClientCall, answer: &RpcMessage, result: Option<&ToolResult>) -> Outcome {
    match (result, &answer.error) {
        (_, Some(error)) => {
            Outcome::Failed(error.member("message").as_ref().unwrap_or(error).as_prose().into())
        }
        (Some(result), None) => result.outcome(client.output_schema.as_deref()),
        (None, None) => Outcome::CutOff("the server's answer is not a result".into()),
    }
}

fn report_loss(client: &mut ClientCall, permit: Permit, outcome: Outcome) {
    let verdict = match (&outcome, permit.idempotency_key()) {
        (Outcome::NotApplied(_), _) => " The call did not run.",
        (_, Some(_)) => " Its outcome is unknown: it may have taken effect.",
        (_, None) => "",
    };
    let why = format!("{}.{verdict}", outcome.error().unwrap_or_default());
    let why = pass_on(&permit.finish(outcome).unwrap_or_default(), &why);
    client.send(&RpcMessage::failure(Some(&client.request.id), INTERNAL_ERROR, &why));
}

/// Cancels the call at the server, on the client's `notice` or else for taking too long.
fn cancel(
    client: &mut ClientCall,
    permit: Permit,
    notice: Option<&RpcMessage>,
) -> Result<(), Error> {
    // The id stays reserved, so that a late answer comes here and not to the client.
    let _reserved = client.reserved.take();
    let ClientCall { proxy, request, .. } = &*client;
    let why = match notice {
        Some(_) => "the client cancelled it".to_owned(),
        None => format!("it timed out after {:?}", permit.timeout().unwrap_or_default()),
    };
    proxy.send_to_server(notice.unwrap_or(&RpcMessage::cancellation(&request.id, &why)));
    let context = Context::clone(&permit);
    let why = format!("{why}, and it may be running still");
    let why = pass_on(&permit.finish(Outcome::Abandoned(why.clone())).unwrap_or_default(), &why);
    if notice.is_none() {
        proxy.router.fail(Some(&request.id), INTERNAL_ERROR, &why);
    }
    if (context.idempotency_key().is_some() || notice.is_none())
        && !proxy.calls.is_closed()
        && let Some(Mail::Answer(answer)) = next_mail(client, Some(LATE_RESULTS), true)
    {
        context.report_late(outcome(client, &answer, ToolResult::of(&answer).as_ref()))?;
    }
    Ok(())
}

/// The next mail about the request that is with the server.
fn next_mail(client: &ClientCall, timeout: Option<Duration>, is_cancelled: bool) -> Option<Mail> {
    let started = Instant::now();
    loop {
        let left = timeout.unwrap_or(Duration::MAX).saturating_sub(started.elapsed());
        match client.mail.recv_timeout(left).ok()? {
            Mail::Answer(answer) if answer.answers() != Some(&client.request.id) => {}
            Mail::GivenUp if !is_cancelled || !client.proxy.calls.is_closed() => {}
            Mail::Cancelled(_) if is_cancelled => {}
            mail => return Some(mail),
        }
    }
}
