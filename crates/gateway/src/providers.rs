//! Decides which upstream a request goes to. A key is never sent to a provider that is not its own.

use hyper::header::{self, HeaderMap};
use hyper::http::request::Parts;
use leeway::config::GatewayConfig;
use leeway_formats::Api;

use crate::SetupError;
use crate::headers::{ANTHROPIC_VERSION, OTHER_KEYS, X_API_KEY};
use crate::refusal::Refusal;
use crate::upstream::Upstream;

const OPENAI: &str = "https://api.openai.com";
const ANTHROPIC: &str = "https://api.anthropic.com";
const ANTHROPIC_KEY: &str = "sk-ant-";
const OPENAI_KEY: &str = "sk-";
/// How the keys of other providers with compatible APIs begin.
const OTHERS_KEYS: [&str; 11] =
    ["sk-or-", "AIza", "ya29.", "gsk_", "xai-", "hf_", "pplx-", "fw_", "csk-", "nvapi-", "ABSK"];

pub(crate) enum Providers {
    /// The user named one upstream, and it gets everything.
    One(Box<Upstream>),
    ByApi {
        openai: Box<Provider>,
        anthropic: Box<Provider>,
    },
}

pub(crate) struct Provider {
    upstream: Upstream,
    /// Its name, if the gateway chose it. An upstream that the user named takes any kind of key.
    chosen: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Issuer {
    OpenAi,
    Anthropic,
    Other,
    Unknown,
}

impl Providers {
    pub fn new(config: &GatewayConfig) -> Result<Self, SetupError> {
        if let Some(url) = &config.upstream {
            return Ok(Self::One(Upstream::new(url)?.into()));
        }
        let provider = |named: &Option<String>, name, default| -> Result<_, SetupError> {
            let upstream = Upstream::new(named.as_deref().unwrap_or(default))?;
            Ok(Box::new(Provider { upstream, chosen: named.is_none().then_some(name) }))
        };
        Ok(Self::ByApi {
            openai: provider(&config.openai_upstream, "OpenAI", OPENAI)?,
            anthropic: provider(&config.anthropic_upstream, "Anthropic", ANTHROPIC)?,
        })
    }

    pub fn upstreams(&self) -> Vec<&Upstream> {
        match self {
            Self::One(upstream) => vec![upstream],
            Self::ByApi { openai, anthropic } => vec![&openai.upstream, &anthropic.upstream],
        }
    }

    /// `api` is the request's API or, on a route that is not screened, the family of its client.
    pub fn choose(&self, api: Api, request: &Parts) -> Result<&Upstream, Refusal> {
        let (openai, anthropic) = match self {
            Self::One(upstream) => return Ok(upstream),
            Self::ByApi { openai, anthropic } => (openai, anthropic),
        };
        let issuer = issuer(request);
        // Anthropic also serves Chat Completions, so its key decides whatever the route.
        let (provider, own) = if api == Api::Messages || issuer == Issuer::Anthropic {
            (anthropic, Issuer::Anthropic)
        } else {
            (openai, Issuer::OpenAi)
        };
        match provider.chosen {
            Some(name) if issuer != own && issuer != Issuer::Unknown => {
                Err(Refusal::ForeignKey(name))
            }
            _ => Ok(&provider.upstream),
        }
    }
}

/// Whether a request comes from a client of Anthropic's API.
pub(crate) fn is_anthropic_client(headers: &HeaderMap) -> bool {
    headers.contains_key(ANTHROPIC_VERSION) || headers.contains_key(X_API_KEY)
}

fn issuer(request: &Parts) -> Issuer {
    let in_query = request.uri.query().is_some_and(|q| q.split('&').any(|p| p.starts_with("key=")));
    if in_query || OTHER_KEYS.iter().any(|name| request.headers.contains_key(name)) {
        return Issuer::Other;
    }
    let of_key = |name| {
        let key = request.headers.get(name)?.to_str().ok()?.split(' ').next_back()?;
        match key {
            _ if key.starts_with(ANTHROPIC_KEY) => Some(Issuer::Anthropic),
            _ if OTHERS_KEYS.iter().any(|prefix| key.starts_with(prefix)) => Some(Issuer::Other),
            _ => key.starts_with(OPENAI_KEY).then_some(Issuer::OpenAi),
        }
    };
    match (of_key(header::AUTHORIZATION), of_key(X_API_KEY)) {
        (Some(first), Some(second)) if first != second => Issuer::Other,
        (Some(issuer), _) | (_, Some(issuer)) => issuer,
        // OpenAI takes no key in this header.
        _ if request.headers.contains_key(X_API_KEY) => Issuer::Anthropic,
        _ => Issuer::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn destination(api: Api, uri: &str, header: &str, key: &str) -> Option<String> {
        let request = hyper::Request::post(uri).header(header, key).body(()).unwrap();
        let providers = Providers::new(&GatewayConfig::default()).unwrap();
        providers.choose(api, &request.into_parts().0).ok().map(|upstream| upstream.host().into())
    }

    #[test]
    fn each_api_goes_to_its_own_provider_and_no_key_to_another() {
        let (openai, anthropic) = (Some("api.openai.com"), Some("api.anthropic.com"));
        for (api, uri, header, key, expected) in [
            (Api::Chat, "/", "authorization", "Bearer sk-proj-1", openai),
            (Api::Responses, "/", "authorization", "Bearer sk-1", openai),
            (Api::Messages, "/", "x-api-key", "sk-ant-1", anthropic),
            (Api::Messages, "/", "authorization", "Bearer sk-ant-1", anthropic),
            (Api::Chat, "/", "authorization", "Bearer sk-ant-1", anthropic),
            (Api::Messages, "/", "authorization", "Bearer sk-proj-1", None),
            (Api::Messages, "/", "x-api-key", "sk-1", None),
            (Api::Chat, "/", "x-api-key", "1", anthropic),
            (Api::Chat, "/", "authorization", "Bearer sk-or-1", None),
            (Api::Chat, "/", "api-key", "1", None),
            (Api::Chat, "/?key=1", "accept", "*/*", None),
        ] {
            assert_eq!(destination(api, uri, header, key).as_deref(), expected, "{api:?} {key}");
        }
    }
}
