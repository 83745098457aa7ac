//! A blocking HTTP client that trusts the system's certificates and honours proxy variables.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// The start of every blocking HTTP client of Leeway's: it trusts the system's roots.
#[expect(deprecated, reason = "ring builds with no CMake, and the workspace uses it throughout")]
pub fn client() -> ConfigBuilder<AgentScope> {
    let system = rustls_native_certs::load_native_certs().certs;
    let roots = system.iter().map(|der| Certificate::from_der(der).to_owned());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::from(roots))
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .user_agent(concat!("leeway/", env!("CARGO_PKG_VERSION")))
}

/// The start of a client for one endpoint. It follows no redirect, since it may carry a key.
pub fn client_of(endpoint: &Uri, timeout: Duration) -> ConfigBuilder<AgentScope> {
    let config = client().timeout_global(Some(timeout)).max_redirects(0);
    if is_loopback(endpoint) { config.proxy(None) } else { config }
}

/// Such a client, as it is.
pub fn agent(endpoint: &Uri, timeout: Duration) -> ureq::Agent {
    client_of(endpoint, timeout).build().into()
}

/// Whether it names this machine.
pub fn is_loopback(endpoint: &Uri) -> bool {
    let host = endpoint.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// `path` below a base URL, if that is one of HTTP or HTTPS.
pub fn address(url: &str, path: &str) -> Option<Uri> {
    let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let uri: Uri = format!("{}/{path}{query}", base.trim_end_matches('/')).parse().ok()?;
    let has_host = base.parse::<Uri>().ok()?.host().is_some();
    (has_host && matches!(uri.scheme_str()?, "http" | "https")).then_some(uri)
}

/// What an environment variable holds, unless that is blank.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
