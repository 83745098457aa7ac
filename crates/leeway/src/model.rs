//! Asking a model over HTTP.

use std::fmt;
use std::time::Duration;

use leeway_http as http;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::http::Uri;

use crate::Cause;
use crate::config::Seconds;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TOKENS: u32 = 4096;
const QUOTED_CHARS: usize = 300;

/// Which API the provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ModelApi")]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Chat Completions, which most providers and local servers speak too.
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

/// A model behind an endpoint. As one that makes up results, this is the `[emulate.model]` table.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub(crate) api: Api,
    /// The provider's name for the model.
    pub(crate) name: String,
    /// The base URL, as the provider's own SDK takes it. By default, that of the API's own provider.
    pub(crate) url: Option<String>,
    /// The environment variable that holds the API key. By default, the provider's usual one, such as
    /// `OPENAI_API_KEY`, or no key if `url` is set.
    pub(crate) key_env: Option<String>,
    /// How many seconds a request may take. By default, 120.
    pub(crate) timeout_secs: Option<Seconds>,
}

impl Model {
    /// The model called `name`, at the API's own provider, with the key in `OPENAI_API_KEY`,
    /// `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`.
    pub fn new(api: Api, name: impl Into<String>) -> Self {
        Self { api, name: name.into(), url: None, key_env: None, timeout_secs: None }
    }

    /// Sets the base URL, as the provider's own SDK takes it. No key is sent there unless
    /// [`key_env`](Self::key_env) names one.
    #[must_use]
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..self }
    }

    /// Names the environment variable that holds the key.
    #[must_use]
    pub fn key_env(self, variable: impl Into<String>) -> Self {
        Self { key_env: Some(variable.into()), ..self }
    }

    /// Sets how long one request may take: two minutes unless set.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_secs: Some(Seconds(timeout)), ..self }
    }

    pub(crate) fn ask(&self, system: Option<&str>, prompt: &str) -> Result<String, Cause> {
        let endpoint = self.endpoint()?;
        let key = self.key()?;
        let body = self.body(system, prompt);
        let timeout = self.timeout_secs.map_or(DEFAULT_TIMEOUT, |seconds| seconds.0);
        // A new agent for each request, since a pooled connection must not cross a fork.
        let mut request =
            http::agent(&endpoint, timeout).post(endpoint).content_type("application/json");
        if self.api == Api::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (self.api, &key) {
            (Api::OpenAi, Some(key)) => request.header("authorization", format!("Bearer {key}")),
            (Api::Anthropic, Some(key)) => request.header("x-api-key", key),
            (Api::Gemini, Some(key)) => request.header("x-goog-api-key", key),
            (_, None) => request,
        };
        let unreachable = |error| format!("the model gave no answer: {error}");
        let mut response = request.send(body.to_string()).map_err(unreachable)?;
        let text = response.body_mut().read_to_string().map_err(unreachable)?;
        let status = response.status();
        if matches!(status.as_u16(), 401 | 403) {
            // Such a reply may quote the key, or a part of it, and errors go into the ledger.
            return Err(format!("the provider refused the key: {status}").into());
        } else if !status.is_success() {
            let text = if let Some(key) = &key { text.replace(key, "[key]") } else { text };
            let quote: String = text.chars().take(QUOTED_CHARS).collect();
            return Err(format!("the provider answered {status}: {quote}").into());
        }
        let reply =
            serde_json::from_str(&text).map_err(|it| format!("the reply is not JSON: {it}"))?;
        Ok(self.text_of(&reply)?)
    }

    fn body(&self, system: Option<&str>, prompt: &str) -> Value {
        let message = |role, content| json!({"role": role, "content": content});
        let asked = message("user", prompt);
        let (mut body, member, instructions) = match self.api {
            Api::OpenAi => {
                let messages = system.map(|it| message("system", it)).into_iter().chain([asked]);
                return json!({"model": self.name, "messages": Vec::from_iter(messages)});
            }
            Api::Anthropic => {
                let body =
                    json!({"model": self.name, "max_tokens": MAX_TOKENS, "messages": [asked]});
                (body, "system", json!(system))
            }
            Api::Gemini => {
                let body = json!({"contents": [{"role": "user", "parts": [{"text": prompt}]}]});
                (body, "systemInstruction", json!({"parts": [{"text": system}]}))
            }
        };
        if system.is_some() {
            body[member] = instructions;
        }
        body
    }

    fn text_of(&self, reply: &Value) -> Result<String, &'static str> {
        let (choice, candidate) = (&reply["choices"][0], &reply["candidates"][0]);
        if choice["finish_reason"] == "length"
            || reply["stop_reason"] == "max_tokens"
            || candidate["finishReason"] == "MAX_TOKENS"
        {
            return Err("the model's reply was cut short");
        }
        let said = |blocks: &Value| -> String {
            let blocks = blocks.as_array().into_iter().flatten();
            blocks.filter(|it| it["thought"] != true).filter_map(|it| it["text"].as_str()).collect()
        };
        let text = match self.api {
            Api::OpenAi => choice["message"]["content"].as_str().unwrap_or_default().into(),
            Api::Anthropic => said(&reply["content"]),
            Api::Gemini => said(&candidate["content"]["parts"]),
        };
        if text.trim().is_empty() { Err("the model's reply has no text") } else { Ok(text) }
    }

    pub(crate) fn endpoint(&self) -> Result<Uri, &'static str> {
        let base = |default| self.url.as_deref().unwrap_or(default).trim().trim_end_matches('/');
        let uri = match self.api {
            Api::OpenAi => http::address(base("https://api.openai.com/v1"), "chat/completions"),
            Api::Anthropic => {
                let root = base("https://api.anthropic.com").trim_end_matches("/v1");
                http::address(root, "v1/messages")
            }
            Api::Gemini => {
                let root =
                    base("https://generativelanguage.googleapis.com").trim_end_matches("/v1beta");
                let name = self.name.trim_start_matches("models/");
                http::address(root, &format!("v1beta/models/{name}:generateContent"))
            }
        };
        uri.filter(|uri| uri.query().is_none())
            .ok_or("`url` must start with http:// or https://, and have no query")
    }

    pub(crate) fn key(&self) -> Result<Option<String>, String> {
        let variable = match (&self.key_env, &self.url, self.api) {
            (Some(variable), ..) => variable,
            (None, Some(_), _) => return Ok(None),
            (None, None, Api::OpenAi) => "OPENAI_API_KEY",
            (None, None, Api::Anthropic) => "ANTHROPIC_API_KEY",
            (None, None, Api::Gemini) => "GEMINI_API_KEY",
        };
        // The name is not quoted, since people do paste the key itself there.
        http::variable(variable).map(Some).ok_or_else(|| match self.key_env {
            Some(_) => "the variable that `key_env` names is not set".to_owned(),
            None => format!("{variable} is not set"),
        })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("api", &self.api)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
