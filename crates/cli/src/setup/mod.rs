//! The commands that help to set Leeway up. They work whatever state the configuration is in.

mod schema;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap_complete::Shell;

use crate::terminal;

const TEMPLATE: &str = include_str!("template.toml");

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a short leeway.toml to start from, and its JSON Schema for editors
    Init {
        /// Only print the JSON Schema
        #[arg(long)]
        schema: bool,
    },
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

pub fn run(
    command: Command,
    config: Option<&Path>,
    mut cli: clap::Command,
) -> anyhow::Result<ExitCode> {
    let mut text = Vec::new();
    match command {
        Command::Init { schema: true } => text.extend(schema::text().bytes()),
        Command::Init { schema: false } => {
            let path = config.unwrap_or(Path::new("leeway.toml"));
            init(path)?;
            let path = terminal::plain(&path.to_string_lossy());
            writeln!(text, "Wrote {path}. It changes nothing until you take a `#` away.")?;
        }
        // Into memory, since the generator panics on a closed pipe.
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut cli, "leeway", &mut text)
        }
    }
    io::stdout().write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn init(path: &Path) -> anyhow::Result<()> {
    match File::create_new(path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists already, and was left as it is", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    let file = path.with_file_name("leeway.schema.json");
    fs::write(&file, schema::text()).with_context(|| format!("cannot write {}", file.display()))
}
