//! A pooled HTTP client for one upstream.

use std::error::Error;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::{Authority, PathAndQuery, Scheme};
use hyper::{Request, Response, Uri, Version};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};

use crate::SetupError;
use crate::error::GatewayError;
use crate::headers::strip_hop;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than providers keep a connection open, so that one is not reused as it closes.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A body that was read and screened, or one that is streamed through.
pub(crate) type UpstreamBody = Either<Full<Bytes>, Incoming>;

pub(crate) struct Upstream {
    scheme: Scheme,
    authority: Authority,
    host_header: HeaderValue,
    /// The URL's path, without a final slash.
    base: String,
    has_a_version: bool,
    pool: ClientPool,
}

enum ClientPool {
    Direct(Client<HttpsConnector<HttpConnector>, UpstreamBody>),
    Proxied(Client<HttpsConnector<Tunnel<HttpConnector>>, UpstreamBody>),
}

impl Upstream {
    pub fn new(url: &str) -> Result<Self, SetupError> {
        let malformed = || SetupError::Upstream("must begin with http:// or https:// and a host");
        let uri: Uri = url.trim().parse().map_err(|_| malformed())?;
        let is_http = |scheme: &&Scheme| [Scheme::HTTP, Scheme::HTTPS].contains(scheme);
        let (scheme, authority) =
            uri.scheme().filter(is_http).zip(uri.authority()).ok_or_else(malformed)?;
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err(SetupError::Upstream(
                "must have no password and no query; clients send their own",
            ));
        }
        if authority.as_str() != authority.host() && authority.port_u16().is_none() {
            return Err(SetupError::Upstream("has a port that is not a number up to 65535"));
        }
        Ok(Self {
            scheme: scheme.clone(),
            authority: authority.clone(),
            host_header: authority.as_str().parse().map_err(|_| malformed())?,
            base: uri.path().trim_end_matches('/').into(),
            has_a_version: has_a_version(uri.path().trim_end_matches('/')),
            pool: ClientPool::new(&uri)?,
        })
    }

    pub fn host(&self) -> &str {
        self.authority.as_str()
    }

    /// Whether a request to this upstream would arrive at a listener on `address`.
    pub async fn is_at(&self, address: SocketAddr) -> bool {
        let default_port = if self.scheme == Scheme::HTTPS { 443 } else { 80 };
        if self.authority.port_u16().unwrap_or(default_port) != address.port() {
            return false;
        }
        // Only one of this machine's own addresses can be bound.
        let is_own = |ip: IpAddr| UdpSocket::bind((ip, 0)).is_ok();
        let reaches = |ip: IpAddr| match address.ip() {
            any if any.is_unspecified() => is_own(ip) && (any.is_ipv6() || ip.is_ipv4()),
            own => ip == own || (ip.is_unspecified() && own.is_loopback()),
        };
        let found = tokio::net::lookup_host(format!("{}:0", self.authority.host())).await;
        found.is_ok_and(|mut found| found.any(|found| reaches(found.ip())))
    }

    /// Sends a request, and waits up to `patience` for the head of the reply. Dropping the future,
    /// or the reply's body, cancels the call.
    pub async fn send(
        &self,
        mut head: Parts,
        body: UpstreamBody,
        patience: Duration,
    ) -> Result<Response<Incoming>, GatewayError> {
        head.uri = self.locate(&head.uri).map_err(|_| GatewayError::NotAProxy)?;
        head.version = Version::HTTP_11;
        strip_hop(&mut head.headers);
        head.headers.insert(header::HOST, self.host_header.clone());
        let request = Request::from_parts(head, body);
        let reply = match &self.pool {
            ClientPool::Direct(client) => client.request(request),
            ClientPool::Proxied(client) => client.request(request),
        };
        let reply = tokio::time::timeout(patience, reply)
            .await
            .map_err(|_| GatewayError::Silent(patience))?;
        let mut reply = reply.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            GatewayError::Unreachable { host: self.host().into(), cause }
        })?;
        strip_hop(reply.headers_mut());
        Ok(reply)
    }

    /// The request's path and query under this upstream. A base that has its own version does not get
    /// the client's too.
    fn locate(&self, request: &Uri) -> Result<Uri, hyper::http::Error> {
        let path = request.path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
        let version = request.path().split('/').nth(1).filter(|it| is_a_version(it));
        let skipped = version.filter(|_| self.has_a_version).map_or(0, |it| 1 + it.len());
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        match self.base.as_str() {
            "" => uri.path_and_query(path).build(),
            base => uri.path_and_query(format!("{base}{}", &path.as_str()[skipped..])).build(),
        }
    }
}

/// Such as `v1`, `v4` or `v1beta`.
fn is_a_version(segment: &str) -> bool {
    let rest = segment.strip_prefix('v').unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.bytes().all(|it| it.is_ascii_alphanumeric())
}

/// Whether an API's routes lie right under `base`. A version further up may be only a host's own.
fn has_a_version(base: &str) -> bool {
    let (before, last) = base.rsplit_once('/').unwrap_or_default();
    is_a_version(last)
        || (matches!(last, "openai" | "openapi" | "compat") && before.split('/').any(is_a_version))
        || base.ends_with("/backend-api/codex")
}

impl ClientPool {
    /// Honours the usual proxy variables, except for an upstream on this machine.
    fn new(uri: &Uri) -> Result<Self, SetupError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = tls(uri)?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let Some(proxy) = Matcher::from_env().intercept(uri).filter(|_| !is_local) else {
            return Ok(Self::Direct(client(HttpsConnector::from((tcp, tls)))));
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Self::Proxied(client(HttpsConnector::from((tunnel, tls)))))
    }
}

fn tls(uri: &Uri) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    if uri.scheme() == Some(&Scheme::HTTPS) {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

fn client<C: Connect + Clone>(connector: C) -> Client<C, UpstreamBody> {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .build(connector)
}
