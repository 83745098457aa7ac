//! The file from which settings were read.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;

use super::{Config, ConfigError};

/// A file, and what it held when it was read.
pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

impl SourceFile {
    pub(crate) fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = File::open(path)
            .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)))
            .map_err(|source| ConfigError::Read { path: path.into(), source })?;
        Ok(Self { path: path.into(), text })
    }

    /// Its settings. They can be read again, unless it is a pipe or the like.
    pub(crate) fn into_config(self) -> Result<Config, ConfigError> {
        let Self { path, text } = self;
        let invalid = |problem| ConfigError::Invalid { path: path.clone(), problem };
        let mut config = Config::parse(&text).map_err(invalid)?;
        config.store = config.store.map(|store| store.within(path.parent().unwrap_or(&path)));
        // The program may change its folder. Links are kept, since a deployment may repoint them.
        let path = std::path::absolute(path).ok().filter(|path| path.is_file());
        config.source = path.map(|path| Arc::new(Self { path, text }));
        Ok(config)
    }

    /// Whether it looks like `earlier`, in the middle of being written again.
    pub(crate) fn is_cut_short_from(&self, earlier: &Self) -> bool {
        if self.text.trim().is_empty() {
            return !earlier.text.trim().is_empty();
        }
        let ends_within_a_line = earlier.text.ends_with('\n') && !self.text.ends_with('\n');
        ends_within_a_line
            && earlier.text.trim_end().len() > self.text.len()
            && earlier.text.starts_with(&self.text)
    }

    /// The top-level keys whose values differ from those in `earlier`.
    pub(crate) fn keys_changed_from(&self, earlier: &Self) -> Vec<String> {
        let now: toml::Table = self.text.parse().unwrap_or_default();
        let before: toml::Table = earlier.text.parse().unwrap_or_default();
        let keys = BTreeSet::from_iter(now.keys().chain(before.keys()));
        keys.into_iter().filter(|&key| now.get(key) != before.get(key)).cloned().collect()
    }
}

// The text may hold a password.
impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
