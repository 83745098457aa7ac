//! What a folder's Git repository is called, and what it has checked out.
//!
//! Starting `git` would take a good part of a hook's time, so its files are read.

use std::fs;
use std::path::{Path, PathBuf};

/// One worktree of a repository.
pub(crate) struct Repository {
    pub(crate) root: PathBuf,
    /// The folder with its `HEAD`.
    own: PathBuf,
    /// The folder that all the worktrees share.
    pub(crate) common: PathBuf,
}

/// A name that all clones and worktrees share: that of `origin`. With none it is the path of the
/// repository, and outside a repository that of the folder.
pub fn repository_name(folder: &Path) -> String {
    let Some(Repository { common, .. }) = Repository::around(folder) else {
        return folder.display().to_string();
    };
    let config = fs::read(common.join("config")).unwrap_or_default();
    if let Some(url) = origin(&String::from_utf8_lossy(&config)) {
        return name_in(url);
    }
    let root = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common);
    root.display().to_string()
}

impl Repository {
    pub(crate) fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    fn at(root: &Path) -> Option<Self> {
        let mut own = root.join(".git");
        if own.metadata().ok()?.is_file() {
            own = root.join(fs::read_to_string(&own).ok()?.strip_prefix("gitdir:")?.trim());
        }
        let common = own.join(fs::read_to_string(own.join("commondir")).unwrap_or_default().trim());
        Some(Self { root: root.into(), common: common.canonicalize().ok()?, own })
    }

    pub(crate) fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.own.join("HEAD")).ok()?;
        Some(head.trim().strip_prefix("ref: refs/heads/")?.into())
    }

    /// The commit at the tip of `branch`.
    pub(crate) fn commit(&self, branch: &str) -> Option<String> {
        let name = format!("refs/heads/{branch}");
        let loose =
            fs::read_to_string(self.common.join(&name)).ok().filter(|_| !name.contains(".."));
        loose.map(|it| it.trim().into()).or_else(|| {
            let packed = fs::read_to_string(self.common.join("packed-refs")).ok()?;
            packed
                .lines()
                .find_map(|line| Some(line.strip_suffix(&name)?.strip_suffix(' ')?.into()))
        })
    }
}

fn origin(config: &str) -> Option<&str> {
    let lines = config.lines().map(str::trim);
    let section = lines.skip_while(|line| *line != r#"[remote "origin"]"#).skip(1);
    let mut settings =
        section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let (_, url) = settings.find(|(key, _)| key.trim().eq_ignore_ascii_case("url"))?;
    Some(url.trim().trim_matches('"')).filter(|url| !url.is_empty())
}

/// The host and the path of a URL, however it is reached, and without its credentials.
pub(crate) fn name_in(url: &str) -> String {
    let (authority, path) = match (url.split_once("://"), url.split_once(':')) {
        (Some((_, rest)), _) => {
            // A password that is not escaped may hold a slash.
            let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
            rest.split_once('/').unwrap_or((rest, ""))
        }
        (None, Some((authority, path))) if !authority.contains('/') => (authority, path),
        (None, _) => return url.to_owned(),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = host.rsplit_once(':').map_or(host, |(host, _)| host).to_lowercase();
    let path = path.split(['?', '#']).next().unwrap_or_default().trim_matches('/');
    format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path))
}
