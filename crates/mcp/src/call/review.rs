//! Holding a call while a person is asked, or while the same call is at work.

use std::time::{Duration, Instant};

use leeway::{Json, Review, Run, Wait};
use serde_json::{Value, json};

use super::exchange::{AGAIN, Exchange, FORM_PATIENCE, Flow, OVER};
use super::{OWN_STATE, form};
use crate::message::{Message, unique};
use crate::switchboard::{Claim, Mail};

const ELICIT: &str = "elicitation/create";
/// The name of the proxy's form among a result's `inputRequests`.
const FORM_KEY: &str = "leeway_review";
const POLL: Duration = Duration::from_millis(100);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

impl Exchange {
    pub(super) fn wait(&mut self, run: &Run, wait: &Wait) -> Flow {
        let Wait::Review(review) = wait else { return self.hold(run, wait, None) };
        tracing::warn!("{}", leeway::Error::NeedsReview(review.clone()));
        if !self.client_has_forms() {
            return self.hold(run, wait, None);
        }
        let form = form::of(review);
        if !self.request.is_stateless() {
            let claim = self.session.board.claim_new(&self.receipt.mailbox);
            self.session.board.tell_client(&Message::request(&claim.id, ELICIT, &form));
            return self.hold(run, wait, Some(claim));
        }
        // The state means nothing but what this process remembers of it, so it cannot be forged,
        // and it is forgotten once it is used.
        let state = unique(OWN_STATE);
        let result = json!({
            "resultType": "input_required",
            "inputRequests": {FORM_KEY: {"method": ELICIT, "params": form}},
            "requestState": state,
        });
        let question = Message::result(&self.request.id, &result);
        let Some(earlier) = self.park(&question, Some(state)) else { return OVER };
        let response = self.request.input_response(FORM_KEY);
        self.request.rewind(Some(&earlier));
        match self.decide(run, review, response)? {
            true => self.hold(run, wait, None),
            false => OVER,
        }
    }

    /// Waits until it is worth judging the call again. `form` is the request that shows one.
    fn hold(&mut self, run: &Run, wait: &Wait, mut form: Option<Claim>) -> Flow {
        let flow = self.watch(run, wait, &mut form);
        if let Some(form) = form {
            let notice = Message::cancellation(&form.id, "The call no longer waits for an answer.");
            self.session.board.tell_client(&notice);
        }
        flow
    }

    fn watch(&mut self, run: &Run, wait: &Wait, form: &mut Option<Claim>) -> Flow {
        let (started, mut next_progress) = (Instant::now(), Duration::ZERO);
        while !run.wait(wait, Duration::ZERO)? {
            let patience = if form.is_some() { FORM_PATIENCE } else { Duration::ZERO };
            if let Wait::Review(review) = wait
                && (started.elapsed() >= patience.max(self.session.options.wait)
                    || self.session.calls.is_closed())
            {
                self.decline(&pending(review));
                return OVER;
            }
            if started.elapsed() >= next_progress {
                self.report_progress(wait);
                next_progress += PROGRESS_INTERVAL;
            }
            match (self.mail.recv_timeout(POLL), wait) {
                (Ok(Mail::Cancelled(_)), _) => return OVER,
                (Ok(Mail::Answer(answer)), Wait::Review(review))
                    if form.take_if(|form| answer.answers() == Some(&form.id)).is_some() =>
                {
                    let goes_on = self.decide(run, review, answer.result)?;
                    if !goes_on {
                        return OVER;
                    }
                }
                _ => {}
            }
        }
        AGAIN
    }

    /// Records what the user made of the form. False if it was no answer, and the model was told so.
    fn decide(
        &mut self,
        run: &Run,
        review: &Review,
        response: Option<Json>,
    ) -> Result<bool, leeway::Error> {
        let response = response.and_then(|response| response.parse().ok()).unwrap_or_default();
        let why = match form::read(review, &response) {
            Ok(None) => return Ok(true),
            Ok(Some(decision)) => {
                match run.supervisor().decide(&review.id, decision.by("the MCP client's user")) {
                    Err(error) if error.code() == "invalid_decision" => error.to_string(),
                    // Somebody else was first, or the review has closed.
                    Ok(()) | Err(leeway::Error::Decision(_)) => return Ok(true),
                    Err(error) => return Err(error),
                }
            }
            Err(why) => why,
        };
        self.decline(&format!("The answer in the form was not taken: {why}. {}", pending(review)));
        Ok(false)
    }

    fn client_has_forms(&self) -> bool {
        let capabilities: Value = match self.request.is_stateless() {
            true => self
                .request
                .meta
                .get("io.modelcontextprotocol/clientCapabilities")
                .unwrap_or_default(),
            false => self.session.capabilities.lock().clone(),
        };
        // A client that names no mode has forms alone.
        let modes = capabilities["elicitation"].as_object();
        !self.session.options.no_elicitation
            && modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
    }

    fn report_progress(&mut self, wait: &Wait) {
        let Some(token) = self.request.meta.get::<Value>("progressToken") else { return };
        let message = match wait {
            Wait::Review(review) => format!("Waiting for a person to answer review {}", review.id),
            Wait::Effect(_) => "Waiting for the same call to end".to_owned(),
        };
        // Progress must rise, and the server's own will follow.
        self.progress_sent += 1;
        let progress = f64::from(self.progress_sent) / 1e9;
        let params = json!({"progressToken": token, "progress": progress, "message": message});
        self.session.board.tell_client(&Message::notification("notifications/progress", &params));
    }
}

fn pending(review: &Review) -> String {
    format!(
        "The call was not run: {}. Tell the user that Leeway's review {} waits for them, and make \
         the same call again once they have answered it. Do not answer it yourself, or do the same \
         thing in another way.",
        review.question, review.id
    )
}
