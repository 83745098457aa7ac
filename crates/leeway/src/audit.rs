//! Exporting a run for audit, and verifying an export.
//!
//! ```
//! use leeway::{Supervisor, audit};
//!
//! let supervisor = Supervisor::builder().store("memory:").build()?;
//! let run = supervisor.run("march-invoices").open()?;
//! run.close()?;
//!
//! let key = audit::new_key();
//! let mut file = Vec::new();
//! audit::export(&supervisor, run.id(), &key, &mut file)?;
//! assert_eq!(audit::verify(file.as_slice(), Some(key.public_key()))?.length, 2);
//! # Ok::<(), leeway::Error>(())
//! ```

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use leeway_core::ledger::audit::Verifier;
pub use leeway_core::ledger::audit::{AuditError, Head, PublicKey, SigningKey};
use leeway_core::ledger::{Chain, RunId};
use leeway_store::Location;
use serde::Serialize;

use crate::{Error, Supervisor, host};

/// Room for the largest arguments and result, with every character escaped.
const MAX_LINE_BYTES: u64 = 256 << 20;

const MAX_KEY_FILE_BYTES: u64 = 1024;

/// A new random key.
pub fn new_key() -> SigningKey {
    SigningKey::from_seed(&host::random())
}

/// `audit.key`, beside the default store in the user's data folder.
pub fn default_key_file() -> Result<PathBuf, Error> {
    let store = Location::shared()?;
    Ok(store.file().expect("the default store is a file").with_file_name("audit.key"))
}

/// The key in a file of 64 hex digits.
pub fn read_key(path: &Path) -> Result<SigningKey, Error> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file.take(MAX_KEY_FILE_BYTES))))
        .map_err(Error::io(format!("read the key {}", path.display())))?;
    let seed = hex::FromHex::from_hex(text.trim()).map_err(|_| {
        Error::Invalid(format!("{} is not a signing key, which is 64 hex digits", path.display()))
    })?;
    Ok(SigningKey::from_seed(&seed))
}

/// The same as [`read_key`], but a missing file is made, with a new key and for this user alone.
pub fn read_or_create_key(path: &Path) -> Result<SigningKey, Error> {
    if !path.exists() {
        create_key(path).map_err(Error::io(format!("create the key {}", path.display())))?;
    }
    read_key(path)
}

/// The key appears whole or not at all, and never in place of another.
fn create_key(path: &Path) -> io::Result<()> {
    let draft = path.with_added_extension(hex::encode(host::random::<8>()));
    let mut folders = fs::DirBuilder::new();
    let mut options = File::options();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folders.recursive(true).create(path.parent().unwrap_or(path))?;
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let linked = writeln!(file, "{}", hex::encode(host::random::<32>()))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(draft)?;
    linked
        .or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// Writes a run's chain as it is now, under a head that `key` signs. A broken chain is never signed.
pub fn export(
    supervisor: &Supervisor,
    run: &RunId,
    key: &SigningKey,
    out: impl Write,
) -> Result<Head, Error> {
    // The head comes first, so the chain is read twice rather than held in memory.
    let archive = supervisor.archive();
    let mut out = BufWriter::new(out);
    let signed = archive.replay(run, |_, _| {})?;
    let mut head = key.sign(run, &signed, host::now());
    let mut written = write_line(&mut out, &head);
    let mut chain = Chain::new(run);
    archive.records(run, 0, |record| {
        if written.is_ok() && chain.length() < signed.length() {
            chain.link(&record)?;
            if chain.length() == 1 {
                head.note_first(&record);
            }
            written = write_line(&mut out, &record);
        }
        Ok(())
    })?;
    written.and_then(|()| out.flush()).map_err(Error::io("write the export"))?;
    if chain == signed { Ok(head) } else { Err(archive.events_missing(run).into()) }
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Checks an export with no store, and returns its head. [`Error::Audit`] names the first fault.
///
/// With no `signer` any key is accepted, so whoever rewrote the file can have signed it too.
pub fn verify(file: impl Read, signer: Option<PublicKey>) -> Result<Head, Error> {
    let mut file = BufReader::new(DecodeReaderBytes::new(file));
    let mut verifier = Verifier::new(signer);
    let mut line = Vec::new();
    loop {
        line.clear();
        let read = file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
        match read.map_err(Error::io("read the export"))? as u64 {
            0 => return Ok(verifier.finish()?),
            MAX_LINE_BYTES => return Err(AuditError::LineTooLong(MAX_LINE_BYTES).into()),
            _ => verifier.read_line(&line)?,
        }
    }
}
