//! TLS to the database, with libpq's settings and files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::keywords::{Keywords, in_home};
use super::verifier::{Trust, Verifier};
use crate::error::Cause;
use crate::settings;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

#[derive(Clone)]
pub(super) struct Tls {
    pub(super) mode: SslMode,
    roots: Roots,
    checks_name: bool,
    revocations: Option<PathBuf>,
    /// The files of the client's certificate and of its key.
    identity: Option<(PathBuf, PathBuf)>,
    allows_1_2: bool,
    allows_1_3: bool,
    names_the_server: bool,
}

/// Whose word is taken for the server's certificate.
#[derive(Clone, PartialEq)]
enum Roots {
    /// Nobody's is asked for: it encrypts, and does not verify.
    Nobody,
    System,
    File(PathBuf),
}

impl Tls {
    pub(super) fn of(keywords: &mut Keywords) -> Result<Self, String> {
        let named_roots = keywords.take("sslrootcert");
        let is_required =
            named_roots.as_deref() == Some("system") || keywords.get("requiressl") == Some("1");
        let mode = keywords.choose("sslmode", &MODES)?.unwrap_or("prefer");
        let is_optional = matches!(mode, "allow" | "prefer") && !is_required;
        let roots = match named_roots.as_deref() {
            _ if mode == "disable" || is_optional => Roots::Nobody,
            Some("system") => Roots::System,
            Some(file) => Roots::File(file.into()),
            None => match own_file("root.crt") {
                Some(file) => Roots::File(file),
                None if mode.starts_with("verify") => Roots::System,
                None => Roots::Nobody,
            },
        };

        let mut file =
            |keyword, own| keywords.take(keyword).map(PathBuf::from).or_else(|| own_file(own));
        let revocations = file("sslcrl", "root.crl");
        let identity = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            // One file may hold both.
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, _) => None,
        };
        let sends_one = keywords.choose("sslcertmode", &["disable", "allow"])? != Some("disable");
        let newest = keywords.choose("ssl_max_protocol_version", &VERSIONS)?;
        Ok(Self {
            mode: match mode {
                "disable" => SslMode::Disable,
                _ if is_optional => SslMode::Prefer,
                _ => SslMode::Require,
            },
            // Anybody can get a certificate from a public authority, so only its name says anything.
            checks_name: mode == "verify-full" || roots == Roots::System,
            roots,
            revocations,
            identity: identity.filter(|_| sends_one && mode != "disable"),
            allows_1_2: keywords.choose("ssl_min_protocol_version", &VERSIONS)? != Some("TLSv1.3"),
            allows_1_3: newest.is_none_or(|it| it == "TLSv1.3"),
            names_the_server: keywords.choose("sslsni", &["0", "1"])? != Some("0"),
        })
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, Cause> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(ring::default_provider());
        let versions = [(self.allows_1_2, &TLS12), (self.allows_1_3, &TLS13)];
        let versions: Vec<&SupportedProtocolVersion> =
            versions.into_iter().filter_map(|(is_allowed, it)| is_allowed.then_some(it)).collect();
        let verifier = Verifier::new(self.trust()?, &provider)?;
        let config = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                config.with_client_cert_resolver(identity(certificate, key, &provider)?)
            }
            None => config.with_no_client_auth(),
        };
        config.enable_sni = self.names_the_server;
        // A server insists on this under `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn trust(&self) -> Result<Option<Trust>, Cause> {
        let roots = match &self.roots {
            Roots::Nobody => return Ok(None),
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(file) => read("sslrootcert", file)?,
        };
        let revocations = self.revocations.as_ref().map(|file| read("sslcrl", file)).transpose()?;
        let is_private = self.roots != Roots::System;
        let revocations = revocations.unwrap_or_default();
        Ok(Some(Trust { roots, revocations, is_private, checks_name: self.checks_name }))
    }
}

/// One of the files in `~/.postgresql`, if it is there.
fn own_file(name: &str) -> Option<PathBuf> {
    in_home(&format!(".postgresql/{name}"), name).filter(|file| file.exists())
}

/// rustls's own way to load these would refuse an X.509 v1 certificate, which the server takes.
fn identity(
    certificate: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<Arc<SingleCertAndKey>, Cause> {
    let chain: Vec<CertificateDer> = read("sslcert", certificate)?;
    let key: PrivateKeyDer = read("sslkey", key)?.remove(0);
    Ok(Arc::new(CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?).into()))
}

/// All that a PEM file has of one kind, which is at least one.
fn read<T: PemObject>(keyword: &str, file: &Path) -> Result<Vec<T>, String> {
    let unreadable =
        |why: &dyn std::fmt::Display| format!("cannot read `{keyword}` {}: {why}", file.display());
    file.metadata().map_err(|cause| unreadable(&cause))?;
    let items: Result<Vec<_>, pem::Error> =
        T::pem_slice_iter(settings::text(file)?.as_bytes()).collect();
    let items = items.ok().filter(|items| !items.is_empty());
    items.ok_or_else(|| unreadable(&"it must be PEM, of that kind, and not encrypted"))
}
