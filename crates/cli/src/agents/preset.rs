//! Offers the preset when hooks are installed.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytes;
use leeway::config::{Config, WayIn};

use crate::terminal::plain;

const LINE: &str = "presets = [\"coding\"]\n";
const OFFER: &str = "The preset `coding` asks before a force-push, a publish and the like, and lets a pull \
    request be made once.";

/// Adds the preset to `file` if the user wants that, unless `config` guards commands already.
pub fn offer(
    config: &Config,
    file: Option<PathBuf>,
    is_wanted: bool,
    is_a_dry_run: bool,
) -> anyhow::Result<()> {
    let has_it =
        config.guards_in_words(WayIn::Hooks).iter().any(|(name, _)| name == "leeway-settings");
    if has_it || (config.guards_commands() && !is_wanted) {
        return Ok(());
    }
    let file = file.context("this user has no folder for settings")?;
    let name = plain(&file.display().to_string());
    let mut out = anstream::stdout();
    if !is_wanted {
        writeln!(out, "{OFFER}")?;
        if is_a_dry_run || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Ok(writeln!(
                out,
                "To add it to {name}, run this again with `--preset coding`."
            )?);
        }
        write!(out, "Add it to {name}? [y/N] ")?;
        out.flush()?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            return Ok(());
        }
    }
    if !is_a_dry_run {
        add_to(&file).with_context(|| format!("cannot add the preset to {name}"))?;
    }
    Ok(writeln!(out, "{} the preset to {name}.", if is_a_dry_run { "Would add" } else { "Added" })?)
}

/// A top-level key must stand before the first table, and `#:schema` before all else.
fn add_to(file: &Path) -> anyhow::Result<()> {
    let mut before = String::new();
    if file.exists() {
        DecodeReaderBytes::new(File::open(file)?).read_to_string(&mut before)?;
    }
    let lines = before.split_inclusive('\n');
    let comments = lines.take_while(|line| line.starts_with("#:") && line.ends_with('\n'));
    let (comments, rest) = before.split_at(comments.map(str::len).sum());
    let after = [comments, LINE, rest].concat();
    ensure!(Config::parse(&after).is_ok(), "it has a `presets` of its own");
    std::fs::create_dir_all(file.parent().unwrap_or(file))?;
    Ok(std::fs::write(file, after)?)
}
