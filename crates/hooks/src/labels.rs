//! The labels that a hook gives its run.

use std::fs;
use std::path::{Path, PathBuf};

use leeway::Labels;

use crate::Agent;

/// Room for a long path, within the limit on a label.
const MAX_VALUE_BYTES: usize = 4_000;

/// The name of the user that this process runs as, by its environment.
pub fn user_name() -> Option<String> {
    let names = ["USER", "LOGNAME", "USERNAME"].into_iter().flat_map(std::env::var);
    names.into_iter().find(|name| !name.trim().is_empty())
}

/// `folder` is where the agent says that it works. What cannot be found out is left out.
pub(crate) fn of_session(agent: Agent, session: &str, folder: Option<PathBuf>) -> Labels {
    // The project comes first, so that no `cd` takes a session out from under an order or a key.
    let folder = agent.project_folder().or(folder).or_else(|| std::env::current_dir().ok());
    let labels = [
        ("agent", Some(agent.to_string())),
        ("session", Some(session.to_owned())),
        ("repository", folder.as_deref().map(repository)),
        ("user", user_name()),
        ("host", Some(gethostname::gethostname().to_string_lossy().into_owned())),
    ];
    let fit = |(name, value): (&str, Option<String>)| {
        let mut value = value.filter(|value| !value.is_empty())?.replace(char::is_control, " ");
        value.truncate(value.floor_char_boundary(MAX_VALUE_BYTES));
        Some((name.to_owned(), value))
    };
    labels.into_iter().filter_map(fit).collect()
}

/// A name that all clones and worktrees share: that of `origin`. With none it is the path of the
/// repository, and outside a repository that of the folder.
///
/// Starting `git` would take a good part of a hook's time, so its files are read.
fn repository(folder: &Path) -> String {
    let Some(git) = folder.ancestors().find_map(git_folder) else {
        return folder.display().to_string();
    };
    let config = fs::read(git.join("config")).unwrap_or_default();
    if let Some(url) = origin(&String::from_utf8_lossy(&config)) {
        return name_in(url);
    }
    let root = git.parent().filter(|_| git.ends_with(".git")).unwrap_or(&git);
    root.display().to_string()
}

/// The folder with the configuration of the repository whose root is `root`, if it is one.
fn git_folder(root: &Path) -> Option<PathBuf> {
    let mut git = root.join(".git");
    if git.metadata().ok()?.is_file() {
        git = root.join(fs::read_to_string(&git).ok()?.strip_prefix("gitdir:")?.trim());
        if let Ok(common) = fs::read_to_string(git.join("commondir")) {
            git.push(common.trim());
        }
    }
    git.canonicalize().ok()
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
fn name_in(url: &str) -> String {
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
