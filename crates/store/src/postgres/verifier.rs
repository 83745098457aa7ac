//! Checks a server's certificate as libpq does.
//!
//! rustls follows the rules of the web, and refuses three kinds that PostgreSQL's own manual has people
//! make: an X.509 v1 certificate, one that is its own root, and one that is named only in its subject.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use webpki::RawPublicKeyEntity;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_CE_SUBJECT_ALT_NAME;
use x509_cert::der::{self, Decode, Encode};
use x509_cert::{Certificate, Version};

use crate::error::Cause;

#[derive(Debug)]
pub(super) struct Trust {
    pub(super) roots: Vec<CertificateDer<'static>>,
    pub(super) revocations: Vec<CertificateRevocationListDer<'static>>,
    /// Whether the user chose the roots. The system's vouch only for certificates of the web.
    pub(super) is_private: bool,
    pub(super) checks_name: bool,
}

/// With no trust it takes any certificate, and still checks that the server holds its key.
#[derive(Debug)]
pub(super) struct Verifier {
    trust: Option<(Trust, Arc<WebPkiServerVerifier>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(trust: Option<Trust>, provider: &Arc<CryptoProvider>) -> Result<Self, Cause> {
        let with_web = |trust: Trust| -> Result<_, Cause> {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trust.roots.iter().cloned());
            let web =
                WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider));
            let web = web.with_crls(trust.revocations.iter().cloned()).build()?;
            Ok((trust, web))
        };
        let algorithms = provider.signature_verification_algorithms;
        Ok(Self { trust: trust.map(with_web).transpose()?, algorithms })
    }

    /// Checks a v1 certificate, which has no extension that could limit it, against its root.
    fn check_is_signed_by(&self, roots: &[CertificateDer], it: &Certificate) -> Result<(), Error> {
        let signed = it.tbs_certificate.to_der().map_err(garbled)?;
        let roots = roots.iter().filter_map(|root| Certificate::from_der(root).ok());
        let mut issuers =
            roots.filter(|root| root.tbs_certificate.subject == it.tbs_certificate.issuer);
        let signature = it.signature.raw_bytes();
        match issuers
            .any(|root| check_signature(&root, self.algorithms.all, &signed, signature).is_ok())
        {
            true => Ok(()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some((trust, web)) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let by_the_web = web.verify_server_cert(own, chain, name, ocsp, now);
        if by_the_web.is_ok() || !trust.is_private {
            return by_the_web;
        }
        let certificate = Certificate::from_der(own).map_err(garbled)?;
        let is_v1 = certificate.tbs_certificate.version == Version::V1;
        match by_the_web {
            // The name is what rustls checks last.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => {}
            // Only rustls can tell whether it is revoked.
            _ if !trust.revocations.is_empty() => return by_the_web,
            _ if trust.roots.contains(own) => check_is_current(&certificate, now)?,
            _ if is_v1 => {
                self.check_is_signed_by(&trust.roots, &certificate)?;
                check_is_current(&certificate, now)?;
            }
            _ => return by_the_web,
        }
        if trust.checks_name {
            check_name(own, &certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let offered = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = offered.map(|(_, algorithms)| *algorithms).unwrap_or_default();
        let certificate = Certificate::from_der(certificate).map_err(garbled)?;
        check_signature(&certificate, algorithms, message, signed.signature())?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = key_of(&Certificate::from_der(certificate).map_err(garbled)?)?;
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn key_of(certificate: &Certificate) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    Ok(certificate.tbs_certificate.subject_public_key_info.to_der().map_err(garbled)?.into())
}

fn check_signature(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> Result<(), Error> {
    let key = key_of(signer)?;
    let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
    match algorithms.iter().any(|it| key.verify_signature(*it, message, signature).is_ok()) {
        true => Ok(()),
        false => Err(CertificateError::BadSignature.into()),
    }
}

fn check_is_current(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

/// The subject's common name counts only where the certificate has no other names.
fn check_name(
    der: &CertificateDer,
    certificate: &Certificate,
    name: &ServerName,
) -> Result<(), Error> {
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    if extensions.any(|it| it.extn_id == ID_CE_SUBJECT_ALT_NAME) {
        return verify_server_name(&ParsedCertificate::try_from(der)?, name);
    }
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|it| it.0.iter());
    let common = attributes.find(|it| it.oid == COMMON_NAME).map(|it| it.value.value());
    let (common, name) = (common.unwrap_or_default(), name.to_str());
    let wildcard = name.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    match wildcard
        .as_deref()
        .into_iter()
        .chain([&*name])
        .any(|it| it.as_bytes().eq_ignore_ascii_case(common))
    {
        true => Ok(()),
        false => Err(CertificateError::NotValidForName.into()),
    }
}

fn garbled(_: der::Error) -> Error {
    CertificateError::BadEncoding.into()
}
