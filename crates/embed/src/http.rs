//! A blocking HTTP client that trusts the system's certificates and honours proxy variables.

use std::sync::Arc;

use ureq::config::ConfigBuilder;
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
