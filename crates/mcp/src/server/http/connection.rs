//! Pooled HTTP to one URL. No error quotes the URL or a header, since either may hold a credential.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, LOCATION, USER_AGENT};
use hyper::{HeaderMap, Method, Request, Uri};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use leeway::Outcome;

use crate::Error;

/// Less than servers keep an idle connection: a call sent as one closes has an unknown outcome.
const IDLE: Duration = Duration::from_secs(2);

pub(super) type Response = hyper::Response<Incoming>;
type Pool = Box<dyn Fn(Request<Full<Bytes>>) -> ResponseFuture + Send + Sync>;

pub(super) struct Connection {
    url: Uri,
    headers: HeaderMap,
    pool: Pool,
}

impl Connection {
    pub fn new(url: &str, lines: &[String]) -> Result<Self, Error> {
        let url =
            url.parse().ok().filter(|it: &Uri| matches!(it.scheme_str(), Some("http" | "https")));
        let url =
            url.ok_or(Error::Address("the URL must begin with http:// or https:// and a host"))?;
        if url.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            return Err(Error::Address("the URL must have no password: send that in a header"));
        }
        let given: Option<HeaderMap> = lines.iter().map(|line| parse_header(line)).collect();
        let defaults = [
            (ACCEPT, "application/json, text/event-stream"),
            (CONTENT_TYPE, "application/json"),
            (USER_AGENT, concat!("leeway/", env!("CARGO_PKG_VERSION"))),
        ];
        let mut headers =
            HeaderMap::from_iter(defaults.map(|(name, it)| (name, HeaderValue::from_static(it))));
        headers.extend(given.ok_or(Error::Address("a header must be written as `Name: value`"))?);
        Ok(Self { pool: pool(&url).map_err(Error::Tls)?, url, headers })
    }

    /// Follows one redirect on the same host, as servers give for a final slash.
    pub async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: &str,
    ) -> Result<Response, Outcome> {
        let body = Bytes::copy_from_slice(body.as_bytes());
        let send_to = async |url: Uri| {
            let mut request = Request::new(Full::new(body.clone()));
            *request.method_mut() = method.clone();
            *request.uri_mut() = url;
            request.headers_mut().extend(self.headers.clone());
            request.headers_mut().extend(headers.clone());
            (self.pool)(request).await.map_err(|error| {
                let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
                let cause = cause.map_or_else(|| error.to_string(), ToString::to_string);
                match error.is_connect() {
                    true => Outcome::NotApplied(format!("the server cannot be reached: {cause}")),
                    false => {
                        Outcome::Abandoned(format!("the connection broke in mid-call: {cause}"))
                    }
                }
            })
        };
        let response = send_to(self.url.clone()).await?;
        match self.redirection(&response) {
            Some(url) => send_to(url).await,
            None => Ok(response),
        }
    }

    fn redirection(&self, response: &Response) -> Option<Uri> {
        let keeps_method = matches!(response.status().as_u16(), 307 | 308);
        let location = response.headers().get(LOCATION).filter(|_| keeps_method)?;
        let location = Uri::try_from(location.as_bytes()).ok()?;
        let mut parts = self.url.clone().into_parts();
        parts.path_and_query = location.path_and_query().cloned();
        let is_near = location.authority().is_none_or(|it| Some(it) == self.url.authority());
        Uri::from_parts(parts).ok().filter(|_| is_near)
    }
}

fn parse_header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}

/// It trusts the system's roots, and goes by `HTTPS_PROXY` and the like to any other machine.
fn pool(url: &Uri) -> std::io::Result<Pool> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let provider = rustls::crypto::ring::default_provider();
    let is_secure = url.scheme_str() == Some("https");
    let tls =
        is_secure.then(|| HttpsConnectorBuilder::new().with_provider_and_native_roots(provider));
    let https = tls.transpose()?.map(|it| it.https_only().enable_http1());
    let mut tcp = HttpConnector::new();
    tcp.set_connect_timeout(Some(Duration::from_secs(10)));
    tcp.set_nodelay(true);
    tcp.enforce_http(false);

    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_remote = host != "localhost" && !host.parse().as_ref().is_ok_and(IpAddr::is_loopback);
    let tunnel = Matcher::from_env().intercept(url).filter(|_| is_remote).map(|proxy| {
        let tunnel = Tunnel::new(proxy.uri().clone(), tcp.clone());
        match proxy.basic_auth() {
            Some(credentials) => tunnel.with_auth(credentials.clone()),
            None => tunnel,
        }
    });
    Ok(match (https, tunnel) {
        (Some(https), Some(tunnel)) => over(https.wrap_connector(tunnel)),
        (Some(https), None) => over(https.wrap_connector(tcp)),
        (None, Some(tunnel)) => over(tunnel),
        (None, None) => over(tcp),
    })
}

fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Pool {
    let client = Client::builder(TokioExecutor::new()).pool_idle_timeout(IDLE).build(connector);
    Box::new(move |request| client.request(request))
}
