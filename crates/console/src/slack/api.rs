//! Slack's Web API.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use leeway::config::SlackConfig;
use serde_json::Value;

use crate::SetupError;
use crate::alerts::AlertEndpoint;

const LONGEST_REST_SECS: u64 = 600;

/// One of its methods. Each has a rate limit of its own.
pub(super) struct Method {
    name: &'static str,
    endpoint: AlertEndpoint,
    token: String,
    rests_until: Mutex<Option<Instant>>,
}

/// Why a method did not do as it was asked.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// It may work later.
    #[error("{0}")]
    Passing(String),
    /// It will not, until somebody changes something.
    #[error("{0}")]
    Lasting(String),
}

impl Method {
    pub fn new(config: &SlackConfig, name: &'static str) -> Result<Self, SetupError> {
        let base = config.api_url.as_deref().unwrap_or("https://slack.com/api");
        let url = format!("{}/{name}", base.trim().trim_end_matches('/'));
        Ok(Self {
            name,
            endpoint: AlertEndpoint::new(&url, "the `api_url` of `slack`")?,
            token: crate::secret("`slack`", "token_env", &config.token_env)?,
            rests_until: Mutex::default(),
        })
    }

    pub fn call(&self, arguments: &Value) -> Result<Value, Failure> {
        let rests_until = || self.rests_until.lock().unwrap_or_else(PoisonError::into_inner);
        let passing = |why: &str| Failure::Passing(format!("Slack's {} failed: {why}", self.name));
        if rests_until().is_some_and(|until| Instant::now() < until) {
            return Err(passing("its rate limit is reached"));
        }
        let headers = [("authorization".into(), format!("Bearer {}", self.token))];
        let mut reply = self.endpoint.exchange(&headers, arguments).map_err(|why| passing(&why))?;
        if reply.status() == StatusCode::TOO_MANY_REQUESTS {
            let wait = reply.headers().get(header::RETRY_AFTER);
            let seconds = wait.and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(1);
            *rests_until() =
                Some(Instant::now() + Duration::from_secs(LONGEST_REST_SECS.min(seconds)));
        }
        if !reply.status().is_success() {
            return Err(passing(&format!("it answered {}", reply.status())));
        }
        let body = reply.body_mut().read_to_vec().ok();
        let answer = body.and_then(|body| serde_json::from_slice::<Value>(&body).ok());
        let answer = answer.ok_or_else(|| passing("its answer is not JSON"))?;
        match answer["error"].as_str() {
            _ if answer["ok"] == true => Ok(answer),
            Some(
                code @ ("internal_error" | "fatal_error" | "service_unavailable" | "ratelimited"),
            ) => Err(passing(code)),
            code => Err(Failure::Lasting(format!(
                "Slack refused {}: {:?}",
                self.name,
                code.unwrap_or_default()
            ))),
        }
    }
}

impl From<leeway::Error> for Failure {
    fn from(error: leeway::Error) -> Self {
        if error.is_an_outage() {
            Self::Passing(error.to_string())
        } else {
            Self::Lasting(error.to_string())
        }
    }
}
