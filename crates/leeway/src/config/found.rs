//! A file that is found in a folder may have come with a clone, so it may not choose the server to which
//! a user's text and key are sent.

use std::path::Path;

use leeway_http as http;

use super::{Config, ConfigError};

impl Config {
    /// Reads a file that nobody has named.
    #[doc(hidden)]
    pub fn load_found(file: &Path) -> Result<Self, ConfigError> {
        let mut config = Self::load(Some(file))?;
        if Self::user_file().as_deref() != Some(file) {
            let urls = [
                ("judge", config.judge.as_ref().and_then(|it| it.url.as_deref())),
                ("embeddings", config.embeddings.as_ref().and_then(|it| it.url.as_deref())),
                (
                    "emulate",
                    config.emulate.as_ref().and_then(|it| it.model.as_ref()?.url.as_deref()),
                ),
            ];
            let distrusted = urls.into_iter().filter(|(_, url)| url.is_some_and(is_a_strangers));
            config.distrusted = distrusted.map(|(table, _)| table).collect();
        }
        Ok(config)
    }

    /// Why the model in this top-level table must not be asked, if it must not.
    pub(crate) fn distrusts(&self, table: &str) -> Option<&'static str> {
        self.distrusted.contains(table).then_some(
            "a file that is found in a folder may not send a session to its own `url`; move the table \
             to your own leeway.toml, or name the file with --config",
        )
    }
}

/// OpenAI's own address is no stranger's: a model with no `url` goes there, and embeddings must name it.
fn is_a_strangers(url: &str) -> bool {
    let url = url.trim();
    let is_openai = url.trim_end_matches('/') == "https://api.openai.com/v1";
    !is_openai && http::address(url, "").is_some_and(|it| !http::is_loopback(&it))
}
