//! Finds a model's files: in a folder, in Hugging Face's own cache, in Leeway's, or on the hub.
//!
//! A download appears in the cache whole or not at all, so processes may race or be killed.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;

use crate::error::Cause;
use leeway_http::{self as http, variable};

const HUB: &str = "https://huggingface.co";
const FILE_BYTES: u64 = 4 * 1024 * 1024 * 1024;
const SILENCE: Option<Duration> = Some(Duration::from_secs(60));

pub(super) enum ModelFiles {
    Folder(PathBuf),
    Hub { name: String, cache: PathBuf },
}

impl ModelFiles {
    pub fn of(model: &str) -> Result<Self, Cause> {
        if Path::new(model).is_dir() {
            return Ok(Self::Folder(model.into()));
        }
        if !is_hub_name(model) {
            return Err("it is neither a folder nor a name such as OWNER/MODEL".into());
        }
        let cache = variable("LEEWAY_CACHE").map(PathBuf::from);
        let cache = cache.or_else(|| Some(dirs::cache_dir()?.join("leeway")));
        let cache = cache.ok_or("this user has no cache folder; set LEEWAY_CACHE")?;
        Ok(Self::Hub { name: model.into(), cache: cache.join("models").join(model) })
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>, Cause> {
        let path = match self {
            Self::Folder(folder) => folder.join(file),
            Self::Hub { name, cache } => {
                let own = cache.join(file);
                let mut copies = [Some(own.clone()), in_shared_cache(name, file)].into_iter();
                match copies.find_map(|copy| copy.filter(|path| path.is_file())) {
                    Some(path) => path,
                    None => download(name, file, &own)
                        .map(|()| own)
                        .map_err(|error| format!("cannot download {file}: {error}"))?,
                }
            }
        };
        Ok(fs::read(&path).map_err(|error| format!("cannot read {path:?}: {error}"))?)
    }
}

/// The name becomes part of a path and of a URL, so it must be plain.
fn is_hub_name(name: &str) -> bool {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model))
}

/// Where Hugging Face's own clients would have put the file.
fn in_shared_cache(name: &str, file: &str) -> Option<PathBuf> {
    let caches = variable("XDG_CACHE_HOME").map(PathBuf::from);
    let caches = caches.or_else(|| Some(dirs::home_dir()?.join(".cache")));
    let home = variable("HF_HOME").map(PathBuf::from).or_else(|| Some(caches?.join("huggingface")));
    let hub = variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(home?.join("hub")))?;
    let model = hub.join(format!("models--{}", name.replace('/', "--")));
    let revision = fs::read_to_string(model.join("refs/main")).ok()?;
    Some(model.join("snapshots").join(revision.trim()).join(file))
}

fn download(name: &str, file: &str, destination: &Path) -> Result<(), Cause> {
    let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
    if variable("HF_HUB_OFFLINE").is_some_and(is_on) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let hub = variable("HF_ENDPOINT").unwrap_or_else(|| HUB.into());
    let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
    let agent = http::client().timeout_connect(SILENCE).timeout_per_read(SILENCE).build();
    let answer = agent.new_agent().get(url).call()?;
    if !answer.status().is_success() {
        let hint = "check that the name is that of a public sentence-transformers model";
        return Err(format!("the hub answered {}; {hint}", answer.status()).into());
    }
    let folder = destination.parent().unwrap_or(destination);
    let mut partial = fs::create_dir_all(folder)
        .and_then(|()| NamedTempFile::new_in(folder))
        .map_err(|error| format!("cannot write in {folder:?}: {error}"))?;
    let body = answer.into_body();
    let style = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";
    let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(ProgressStyle::with_template(style)?);
    bar.set_message(format!("Downloading {name}: {file}"));
    let body = body.into_with_config().limit(FILE_BYTES).reader();
    let copied = io::copy(&mut bar.wrap_read(body), &mut partial);
    bar.finish_and_clear();
    copied?;
    partial.as_file().sync_all()?;
    partial.persist(destination)?;
    Ok(())
}
