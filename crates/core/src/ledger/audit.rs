//! Audit files: a run's chain under a signed head, which can be checked with no store.
//!
//! The file is JSON Lines: the [`Head`], then each [`Record`] in order.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::{Chain, ChainError, Digest, Event, Record, RunId, Timestamp};
use crate::privacy::Erasure;

/// The version of the file's layout. Its events carry their own, and need not be read to be verified.
const FILE_VERSION: u32 = 1;

/// An Ed25519 key that signs heads.
pub struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    /// The key that 32 secret, random bytes stand for.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(seed))
    }

    /// The half to give to whoever verifies.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// Vouches that `chain` is the whole of `run`, as of `now`.
    pub fn sign(&self, run: &RunId, chain: &Chain, now: Timestamp) -> Head {
        let mut head = Head {
            leeway_audit: FILE_VERSION,
            run: run.clone(),
            length: chain.length(),
            hash: chain.head(),
            signed_at: now,
            public_key: self.public_key(),
            signature: [0; 64],
            erasure: None,
        };
        head.signature = self.0.sign(head.signed_text().as_bytes()).to_bytes();
        head
    }
}

/// An Ed25519 public key, written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] [u8; 32]);

impl FromStr for PublicKey {
    type Err = AuditError;

    fn from_str(text: &str) -> Result<Self, AuditError> {
        hex::FromHex::from_hex(text.trim()).map(Self).map_err(|_| AuditError::NotAKey)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// The first line of an audit file: how long the chain is, where it ends, and who says so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Head {
    leeway_audit: u32,
    /// The run.
    pub run: RunId,
    /// How many events it had.
    pub length: u64,
    /// The last event's hash.
    pub hash: Digest,
    /// When it was signed, by the signer's clock.
    pub signed_at: Timestamp,
    /// Whose signature this is.
    pub public_key: PublicKey,
    #[serde(with = "hex")]
    signature: [u8; 64],
    /// The record of the run's erasure, if that is what the file holds. It is read from the signed
    /// chain, and is no part of the head's own line.
    #[serde(skip)]
    pub erasure: Option<Erasure>,
}

#[derive(Deserialize)]
struct Versioned {
    leeway_audit: u32,
}

impl Head {
    /// Takes note of the run's first record, which tells whether the run was erased.
    #[doc(hidden)]
    pub fn note_first(&mut self, record: &Record) {
        if let Ok(Event::RunErased(erasure)) = record.entry(0).map(|entry| entry.event) {
            self.erasure = Some(erasure);
        }
    }

    fn signed_text(&self) -> String {
        let Self { leeway_audit, run, length, hash, signed_at, .. } = self;
        format!("leeway-audit\n{leeway_audit}\n{run}\n{length}\n{hash}\n{}", signed_at.0)
    }

    fn is_signed(&self) -> bool {
        let signature = Signature::from_bytes(&self.signature);
        VerifyingKey::from_bytes(&self.public_key.0)
            .and_then(|key| key.verify_strict(self.signed_text().as_bytes(), &signature))
            .is_ok()
    }
}

/// Why an audit file is not to be trusted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuditError {
    /// The text is not a public key.
    #[error("a public key is 64 hex digits")]
    NotAKey,
    /// The file has no lines.
    #[error("the file is empty: it has no signed head")]
    Empty,
    /// A line is not what belongs there.
    #[error("line {line} is not {expected}: {cause}")]
    Malformed {
        /// The line, from 1.
        line: u64,
        /// What belongs there.
        expected: &'static str,
        /// What is wrong with it.
        cause: serde_json::Error,
    },
    /// A line is longer than any event can be.
    #[error("a line takes more than {0} bytes, which no event does")]
    LineTooLong(u64),
    /// A newer Leeway wrote the file.
    #[error(
        "the file has format version {0}, and this Leeway reads up to {FILE_VERSION}: upgrade it"
    )]
    NewerVersion(u32),
    /// The first link that does not hold.
    #[error("line {line}: {cause}")]
    BrokenLink {
        /// The line, from 1.
        line: u64,
        /// Which event it is.
        cause: ChainError,
    },
    /// The head was changed after it was signed.
    #[error("the head does not match its signature")]
    BadSignature,
    /// Somebody else signed the head.
    #[error("the head is signed by another key, {0}")]
    OtherKey(PublicKey),
    /// Events were removed from the end, or added to it.
    #[error("the file has {found} events, and the head was signed for {signed}")]
    WrongLength {
        /// Events in the file.
        found: u64,
        /// Events that the head counts.
        signed: u64,
    },
    /// The links hold, but they are not the ones that were signed.
    #[error("the chain does not end at the signed hash: it was rewritten")]
    Rewritten,
}

/// Checks an audit file line by line, in constant memory.
#[derive(Debug)]
pub struct Verifier {
    signer: Option<PublicKey>,
    line: u64,
    progress: Option<(Head, Chain)>,
}

impl Verifier {
    /// With no `signer`, any key is accepted, so whoever rewrote the file can have signed it too.
    pub fn new(signer: Option<PublicKey>) -> Self {
        Self { signer, line: 0, progress: None }
    }

    /// Takes the next line. Blank lines are passed over.
    pub fn read_line(&mut self, text: &[u8]) -> Result<(), AuditError> {
        self.line += 1;
        let line = self.line;
        let text = text.trim_ascii();
        let malformed = |expected| move |cause| AuditError::Malformed { line, expected, cause };
        match &mut self.progress {
            _ if text.is_empty() => {}
            Some((head, chain)) => {
                let record: Record = serde_json::from_slice(text).map_err(malformed("an event"))?;
                chain.link(&record).map_err(|cause| AuditError::BrokenLink { line, cause })?;
                if chain.length() == 1 {
                    head.note_first(&record);
                }
            }
            None => {
                // A newer head may have other fields, and its version is then the thing to report.
                if let Ok(Versioned { leeway_audit }) = serde_json::from_slice(text)
                    && leeway_audit > FILE_VERSION
                {
                    return Err(AuditError::NewerVersion(leeway_audit));
                }
                let head: Head =
                    serde_json::from_slice(text).map_err(malformed("a signed head"))?;
                self.check_signature(&head)?;
                let chain = Chain::new(&head.run);
                self.progress = Some((head, chain));
            }
        }
        Ok(())
    }

    /// Ends the file, and returns its head if the chain is the one that was signed.
    pub fn finish(self) -> Result<Head, AuditError> {
        let (head, chain) = self.progress.ok_or(AuditError::Empty)?;
        if chain.length() != head.length {
            Err(AuditError::WrongLength { found: chain.length(), signed: head.length })
        } else if chain.head() != head.hash {
            Err(AuditError::Rewritten)
        } else {
            Ok(head)
        }
    }

    fn check_signature(&self, head: &Head) -> Result<(), AuditError> {
        if self.signer.is_some_and(|signer| signer != head.public_key) {
            Err(AuditError::OtherKey(head.public_key))
        } else if !head.is_signed() {
            Err(AuditError::BadSignature)
        } else {
            Ok(())
        }
    }
}
