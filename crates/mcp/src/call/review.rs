//! Holding a call while a person is asked, or while the same call is at work.

use std::time::{Duration, Instant};

use leeway::reviews::Channel;
use leeway::{Error, Json, Review, Run, Wait};
use serde_json::{Value, json};

use super::client::{ClientCall, FORM_TIMEOUT, POLL, PROGRESS_INTERVAL};
use super::{OWN_STATE, form};
use crate::message::{RpcMessage, unique};
use crate::router::{Mail, ReservedId};

const ELICIT: &str = "elicitation/create";
/// The name of the proxy's form among a result's `inputRequests`.
const FORM_KEY: &str = "leeway_review";

/// Says whether the call is to be judged again. If not, it has had its answer or needs none.
pub(super) fn wait(client: &mut ClientCall, run: &Run, wait: &Wait) -> Result<bool, Error> {
    let Wait::Review(review) = wait else { return hold(client, run, wait, &mut None) };
    tracing::warn!("{}", Error::NeedsReview(review.clone()));
    // This client's user must neither see nor settle another run's call.
    let is_the_users = review.id.run == *run.id()
        && run.supervisor().check_channel(review, Channel::Elicitation).is_ok();
    if !is_the_users || !has_forms(client) {
        return hold(client, run, wait, &mut None);
    }
    let form = form::of(review);
    if !client.request.is_stateless() {
        let reserved = client.proxy.router.reserve_new(&client.holder.mailbox);
        client.proxy.router.send_to_client(&RpcMessage::request(&reserved.id, ELICIT, &form));
        let mut shown = Some(reserved);
        let goes_on = hold(client, run, wait, &mut shown);
        if let Some(form) = shown {
            let notice =
                RpcMessage::cancellation(&form.id, "The call no longer waits for an answer.");
            client.proxy.router.send_to_client(&notice);
        }
        return goes_on;
    }
    // The state means nothing but what this process remembers of it, so it cannot be forged, and it
    // is forgotten once it is used.
    let state = unique(OWN_STATE);
    let result = json!({
        "resultType": "input_required",
        "inputRequests": {FORM_KEY: {"method": ELICIT, "params": form}},
        "requestState": state,
    });
    let question = RpcMessage::result(&client.request.id, &result);
    let Some(earlier) = client.park(&question, Some(state)) else { return Ok(false) };
    let response = client.request.input_response(FORM_KEY);
    client.request.rewind(Some(&earlier));
    Ok(decide(client, review, response)? && hold(client, run, wait, &mut None)?)
}

/// The waiting itself. `form` is the request that shows a form, until that is answered.
fn hold(
    client: &mut ClientCall,
    run: &Run,
    wait: &Wait,
    form: &mut Option<ReservedId>,
) -> Result<bool, Error> {
    let started = Instant::now();
    let mut next_progress = Duration::ZERO;
    while !run.wait(wait, Duration::ZERO)? {
        let for_the_form = if form.is_some() { FORM_TIMEOUT } else { Duration::ZERO };
        let is_late = started.elapsed() >= for_the_form.max(client.proxy.options.wait);
        if let Wait::Review(review) = wait
            && (is_late || client.proxy.calls.is_closed())
        {
            client.decline(&pending(review));
            return Ok(false);
        }
        if started.elapsed() >= next_progress {
            report_progress(client, wait);
            next_progress += PROGRESS_INTERVAL;
        }
        let goes_on = match (client.mail.recv_timeout(POLL), wait) {
            (Ok(Mail::Cancelled(_)), _) => false,
            (Ok(Mail::Answer(answer)), Wait::Review(review))
                if form.take_if(|form| answer.answers() == Some(&form.id)).is_some() =>
            {
                decide(client, review, answer.result)?
            }
            _ => true,
        };
        if !goes_on {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Records what the user made of the form. False if it was no answer, and the model was told so.
fn decide(client: &mut ClientCall, review: &Review, response: Option<Json>) -> Result<bool, Error> {
    let response = response.and_then(|response| response.parse().ok()).unwrap_or_default();
    let why = match form::read(review, &response) {
        Ok(None) => return Ok(true),
        Ok(Some(decision)) => {
            let ruling = decision.by("the MCP client's user").via(Channel::Elicitation);
            match client.proxy.supervisor.decide(&review.id, ruling) {
                Err(error) if error.code() == "invalid_decision" => error.to_string(),
                // Somebody else was first, or the review has closed.
                Ok(()) | Err(Error::Decision(_)) => return Ok(true),
                Err(error) => return Err(error),
            }
        }
        Err(why) => why,
    };
    client.decline(&format!("The answer in the form was not taken: {why}. {}", pending(review)));
    Ok(false)
}

fn has_forms(ClientCall { proxy, request, .. }: &ClientCall) -> bool {
    let capabilities: Value = match request.is_stateless() {
        true => request.meta.get("io.modelcontextprotocol/clientCapabilities").unwrap_or_default(),
        false => proxy.capabilities.lock().clone(),
    };
    // A client that names no mode has forms alone.
    let modes = capabilities["elicitation"].as_object();
    !proxy.options.no_elicitation
        && modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

fn report_progress(client: &mut ClientCall, wait: &Wait) {
    client.report_progress(&match wait {
        Wait::Review(review) => format!("Waiting for a person to answer review {}", review.id),
        Wait::Effect(_) => "Waiting for the same call to end".to_owned(),
    });
}

fn pending(review: &Review) -> String {
    let is_for_others = Channel::Elicitation.check(review).is_err();
    let whom = if is_for_others { "the people whom it needs" } else { "them" };
    format!(
        "The call was not run: {}. Tell the user that Leeway's review {} waits for {whom}, and make \
         the same call again once they have answered it. Do not answer it yourself, or do the same \
         thing in another way.",
        review.question, review.id
    )
}
