//! Decides which upstream a request goes to. A key is never sent to a provider that is not its own.

use hyper::http::request::Parts;
use leeway::config::GatewayConfig;
use leeway_formats::{Dialect, Provider};

use crate::SetupError;
use crate::error::GatewayError;
use crate::upstream::Upstream;

pub(crate) enum Providers {
    /// The user named one upstream, and it gets everything.
    One(Box<Upstream>),
    /// One for each provider of a dialect.
    Each(Vec<Destination>),
}

pub(crate) struct Destination {
    provider: &'static Provider,
    upstream: Upstream,
    /// An upstream that the user named takes any kind of key.
    is_named: bool,
}

impl Providers {
    pub fn new(config: &GatewayConfig) -> Result<Self, SetupError> {
        if let Some(url) = &config.upstream {
            return Ok(Self::One(Upstream::new(url)?.into()));
        }
        let mut destinations = Vec::<Destination>::new();
        for provider in Provider::all() {
            if destinations.iter().all(|known| known.provider != provider) {
                let named = named_upstream(config, provider.setting);
                let upstream = Upstream::new(named.unwrap_or(provider.url))?;
                destinations.push(Destination { provider, upstream, is_named: named.is_some() });
            }
        }
        Ok(Self::Each(destinations))
    }

    pub fn upstreams(&self) -> Vec<&Upstream> {
        match self {
            Self::One(upstream) => vec![upstream],
            Self::Each(destinations) => destinations.iter().map(|it| &it.upstream).collect(),
        }
    }

    /// `dialect` is the request's or, on a route that is not screened, its client's.
    pub fn choose(&self, dialect: &Dialect, request: &Parts) -> Result<&Upstream, GatewayError> {
        let destinations = match self {
            Self::One(upstream) => return Ok(upstream),
            Self::Each(destinations) => destinations,
        };
        let (provider, has_foreign_key) = Provider::of(dialect, request);
        let of = |provider: &Provider| destinations.iter().find(|it| it.provider == provider);
        let mut destination = of(provider).expect("every provider has a destination");
        // An upstream that is named for OpenAI has always had all that is not Anthropic's.
        if !destination.is_named && !provider.serves_all && !provider.has_issued(request) {
            destination =
                of(Dialect::DEFAULT.provider).filter(|it| it.is_named).unwrap_or(destination);
        }
        if has_foreign_key && !destination.is_named {
            return Err(GatewayError::ForeignKey(provider.name));
        }
        Ok(&destination.upstream)
    }
}

fn named_upstream<'a>(config: &'a GatewayConfig, setting: &str) -> Option<&'a str> {
    match setting {
        "openai_upstream" => config.openai_upstream.as_deref(),
        "anthropic_upstream" => config.anthropic_upstream.as_deref(),
        "gemini_upstream" => config.gemini_upstream.as_deref(),
        "chatgpt_upstream" => config.chatgpt_upstream.as_deref(),
        _ => unreachable!("`[gateway]` has no key `{setting}`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn destination(name: &str, uri: &str, header: &str, key: &str) -> Option<String> {
        let dialect = Dialect::ALL.iter().find(|dialect| dialect.name == name).unwrap();
        let request = hyper::Request::post(uri).header(header, key).body(()).unwrap();
        let providers = Providers::new(&GatewayConfig::default()).unwrap();
        providers
            .choose(dialect, &request.into_parts().0)
            .ok()
            .map(|upstream| upstream.host().into())
    }

    #[test]
    fn each_api_goes_to_its_own_provider_and_no_key_to_another() {
        let openai = Some("api.openai.com");
        let anthropic = Some("api.anthropic.com");
        let google = Some("generativelanguage.googleapis.com");
        for (dialect, uri, header, key, expected) in [
            ("chat", "/", "authorization", "Bearer sk-proj-1", openai),
            ("responses", "/", "authorization", "Bearer sk-1", openai),
            ("messages", "/", "x-api-key", "sk-ant-1", anthropic),
            ("messages", "/", "authorization", "Bearer sk-ant-1", anthropic),
            ("chat", "/", "authorization", "Bearer sk-ant-1", anthropic),
            ("messages", "/", "authorization", "Bearer sk-proj-1", None),
            ("messages", "/", "x-api-key", "sk-1", None),
            ("chat", "/", "x-api-key", "1", anthropic),
            ("chat", "/", "authorization", "Bearer sk-or-1", None),
            ("chat", "/", "api-key", "1", None),
            ("chat", "/?key=1", "accept", "*/*", None),
            ("chat", "/", "authorization", "Bearer AIza1", None),
            ("gemini", "/", "x-goog-api-key", "1", google),
            ("gemini", "/?key=AIza1", "accept", "*/*", google),
            ("gemini", "/", "authorization", "Bearer ya29.1", None),
            ("gemini", "/", "x-goog-api-key", "sk-proj-1", None),
            ("responses", "/", "chatgpt-account-id", "1", Some("chatgpt.com")),
        ] {
            assert_eq!(
                destination(dialect, uri, header, key).as_deref(),
                expected,
                "{dialect:?} {key}"
            );
        }
    }
}
