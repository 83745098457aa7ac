//! Posts JSON to one URL, which no error ever quotes.

use std::time::Duration;

use serde_json::Value;
use ureq::Body;
use ureq::http::Response;

use crate::SetupError;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct AlertEndpoint {
    agent: ureq::Agent,
    url: String,
}

impl AlertEndpoint {
    /// `setting` names where the URL came from.
    pub fn new(url: &str, setting: &str) -> Result<Self, SetupError> {
        let uri = url.trim().parse::<axum::http::Uri>().ok();
        if !matches!(uri.as_ref().and_then(|uri| uri.scheme_str()), Some("http" | "https")) {
            let why = format!("{setting} must be an http:// or https:// URL");
            return Err(SetupError::Setting(why));
        }
        let client = leeway_http::client();
        Ok(Self {
            agent: client
                .timeout_global(Some(TIMEOUT))
                .max_redirects(0)
                .http_status_as_error(false)
                .build()
                .into(),
            url: url.trim().into(),
        })
    }

    pub fn post(&self, headers: &[(String, String)], body: &Value) -> Result<(), String> {
        match self.exchange(headers, body)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}")),
        }
    }

    /// Gives the reply, whatever its status.
    pub fn exchange(
        &self,
        headers: &[(String, String)],
        body: &Value,
    ) -> Result<Response<Body>, String> {
        let mut request = self.agent.post(&self.url).content_type("application/json");
        for (name, value) in headers {
            request = request.header(name, value);
        }
        match request.send(body.to_string()) {
            Ok(reply) => Ok(reply),
            Err(ureq::Error::Io(error)) => Err(error.to_string()),
            Err(ureq::Error::Timeout(_)) => Err(format!("it gave no answer in {TIMEOUT:?}")),
            Err(ureq::Error::HostNotFound) => Err("its host was not found".into()),
            Err(_) => Err("the connection failed".into()),
        }
    }
}
