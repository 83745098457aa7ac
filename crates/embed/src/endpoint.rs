//! Asks an OpenAI-compatible or Ollama endpoint for texts' vectors.

use std::time::Duration;

use leeway_http as http;
use serde::Deserialize;
use ureq::Agent;
use ureq::http::{HeaderValue, StatusCode, Uri};

use crate::error::Cause;
use crate::settings::LONGEST_TIMEOUT_SECS;
use crate::{Api, EmbedError, Settings};

/// Room for a vector of 16,384 numbers, however it is laid out.
const ANSWER_BYTES: u64 = 1024 * 1024;

pub(crate) struct RemoteModel {
    agent: Agent,
    uri: Uri,
    api: Api,
    model: String,
    authorization: Option<HeaderValue>,
}

#[derive(Deserialize)]
struct OpenAiAnswer {
    data: Vec<OpenAiItem>,
}

#[derive(Deserialize)]
struct OpenAiItem {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct OllamaAnswer {
    embeddings: Vec<Vec<f32>>,
}

impl RemoteModel {
    pub fn new(url: &str, settings: &Settings) -> Result<Self, EmbedError> {
        let invalid = |name, problem: &str| EmbedError::Setting { name, problem: problem.into() };
        let path = match settings.api {
            Api::OpenAi => "embeddings",
            Api::Ollama => "api/embed",
        };
        let uri = http::address(url, path)
            .ok_or_else(|| invalid("url", "must be an http:// or https:// address"))?;
        let model = settings.model.clone();
        let model = model.ok_or_else(|| invalid("model", "must name the endpoint's model"))?;
        if !(1..=LONGEST_TIMEOUT_SECS).contains(&settings.timeout_secs) {
            let problem = format!("must be from 1 to {LONGEST_TIMEOUT_SECS}");
            return Err(invalid("timeout_secs", &problem));
        }
        // The variable's name is not quoted, since a key is easily pasted in its place.
        let unset = || invalid("key_env", "must name an environment variable that holds a key");
        let authorization = settings.key_env.as_deref();
        let authorization = authorization.map(|name| bearer(name).ok_or_else(unset)).transpose()?;
        let agent = http::agent(&uri, Duration::from_secs(settings.timeout_secs));
        Ok(Self { agent, uri, api: settings.api, model, authorization })
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
        let host = || self.uri.host().unwrap_or_default().into();
        self.ask(texts).map_err(|cause| EmbedError::Endpoint { host: host(), cause })
    }

    fn ask(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Cause> {
        let mut request = self.agent.post(&self.uri).content_type("application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let question = serde_json::json!({"model": self.model, "input": texts});
        let mut answer = request.send(question.to_string())?;
        if !answer.status().is_success() {
            return Err(refusal(answer.status()).into());
        }
        let body = answer
            .body_mut()
            .with_config()
            .limit(ANSWER_BYTES * texts.len() as u64)
            .read_to_vec()?;
        let vectors: serde_json::Result<Vec<_>> = match self.api {
            Api::OpenAi => serde_json::from_slice(&body).map(|OpenAiAnswer { mut data }| {
                data.sort_by_key(|item| item.index);
                data.into_iter().map(|item| item.embedding).collect()
            }),
            Api::Ollama => serde_json::from_slice(&body).map(|it: OllamaAnswer| it.embeddings),
        };
        let is_usable =
            |v: &Vec<f32>| v.iter().all(|x| x.is_finite()) && v.iter().any(|&x| x != 0.0);
        let vectors =
            vectors.ok().filter(|all| all.len() == texts.len() && all.iter().all(is_usable));
        Ok(vectors.ok_or("its answer holds no usable vector; check `url` and `api`")?)
    }
}

fn bearer(variable: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", http::variable(variable)?)).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// The body is left out, since providers quote the key that they refuse.
fn refusal(status: StatusCode) -> String {
    let hint = match status.as_u16() {
        401 | 403 => "; check `key_env`",
        300..=399 | 400 | 404 | 405 => "; check `url`, `api` and `model`",
        _ => "",
    };
    format!("it answered {status}{hint}")
}
