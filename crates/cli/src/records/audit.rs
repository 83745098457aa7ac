//! `leeway audit`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use leeway::audit::{self, AuditError, PublicKey};
use leeway::config::Config;
use leeway::erasure::Erasure;
use leeway::{Error, RunId};
use serde_json::json;

use super::words;
use crate::terminal::{BAD, GOOD, WARNING, count, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a run's hash-chained events to a signed file
    Export {
        /// The run's id
        run: RunId,
        /// The file to create [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The signing key, as 64 hex digits in a file [default: one made in your data folder]
        #[arg(long, env = "LEEWAY_AUDIT_KEY_FILE", value_name = "FILE")]
        key_file: Option<PathBuf>,
    },
    /// Check that an export is intact, which needs no store. Exits with 1 if it is not
    Verify {
        /// The export, or - for standard input
        file: PathBuf,
        /// Whose signature it must have. Without this, a forger's own key passes too
        #[arg(long, value_name = "HEX")]
        public_key: Option<PublicKey>,
        /// Which run it must be of. Without this, an export of any run passes
        #[arg(long, value_name = "RUN")]
        run: Option<RunId>,
        /// Print the finding as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(command: Command, config: Config, out: &mut impl Write) -> anyhow::Result<ExitCode> {
    match command {
        Command::Export { run, output, key_file } => export(config, &run, output, key_file),
        Command::Verify { file, public_key, run, json } => {
            verify(&file, public_key, run, json, out)
        }
    }
}

fn export(
    config: Config,
    run: &RunId,
    output: Option<PathBuf>,
    key_file: Option<PathBuf>,
) -> anyhow::Result<ExitCode> {
    let supervisor = super::open(config)?;
    supervisor.run_info(run)?;
    let key = match key_file {
        Some(path) => audit::read_key(&path)?,
        None => audit::read_or_create_key(&audit::default_key_file()?)?,
    };
    let head = match output {
        // Not through `anstream`, which would take a chain's bytes for styles to strip.
        None => audit::export(&supervisor, run, &key, io::stdout().lock())?,
        Some(path) => {
            // An earlier export is evidence, so it is never written over.
            let file = File::create_new(&path)
                .with_context(|| format!("cannot create {}", path.display()))?;
            audit::export(&supervisor, run, &key, file)
                .inspect_err(|_| drop(std::fs::remove_file(&path)))?
        }
    };
    let events = count(head.length, "event");
    writeln!(io::stderr(), "Exported {events}. The public key is {}", head.public_key)?;
    if let Some(erasure) = &head.erasure {
        writeln!(io::stderr(), "{}", was_erased(erasure))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn was_erased(erasure: &Erasure) -> String {
    plain(&format!("The run was erased at {}, {erasure}.", words::time(erasure.at)))
}

fn verify(
    file: &Path,
    signer: Option<PublicKey>,
    run: Option<RunId>,
    json: bool,
    out: &mut impl Write,
) -> anyhow::Result<ExitCode> {
    let found = if file == "-" {
        audit::verify(io::stdin().lock(), signer)
    } else {
        audit::verify(
            File::open(file).with_context(|| format!("cannot read {}", file.display()))?,
            signer,
        )
    };
    let found = match found {
        Ok(head) => match &run {
            Some(run) if *run != head.run => {
                Err(format!("it is an export of run `{}`, and not of `{run}`", head.run))
            }
            _ => Ok(head),
        },
        Err(Error::Audit(fault)) if !matches!(fault, AuditError::NewerVersion(_)) => {
            Err(fault.to_string())
        }
        Err(error) => return Err(error.into()),
    };
    match &found {
        Ok(head) if json => {
            let mut finding =
                json!({"intact": true, "signer_checked": signer.is_some(), "head": head});
            if let Some(erasure) = &head.erasure {
                finding["erasure"] = json!(erasure);
            }
            super::write_json(out, &finding)?;
        }
        Err(why) if json => super::write_json(out, &json!({"intact": false, "why": why}))?,
        Ok(head) => {
            let run = plain(head.run.as_str());
            let events = count(head.length, "event");
            writeln!(out, "{GOOD}Intact:{GOOD:#} {events} of run {run}.")?;
            writeln!(out, "Signed at {} by {}", words::time(head.signed_at), head.public_key)?;
            if let Some(erasure) = &head.erasure {
                writeln!(out, "{WARNING}{}{WARNING:#}", was_erased(erasure))?;
            }
            if signer.is_none() {
                writeln!(
                    out,
                    "{WARNING}Anyone can sign a rewritten chain: give --public-key to check who did.{WARNING:#}"
                )?;
            }
        }
        Err(why) => writeln!(out, "{BAD}Not to be trusted:{BAD:#} {}", plain(why))?,
    }
    Ok(u8::from(found.is_err()).into())
}
