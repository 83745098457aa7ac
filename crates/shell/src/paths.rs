//! Where a call is made, and where its paths lead. Links are not followed.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::{Word, Written};

/// The folders that give a call's paths their meaning, each from the root.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// Where the call starts.
    pub folder: String,
    /// The repository's root, and then that of any other worktree of it that the call is made in.
    pub roots: Vec<String>,
    /// The user's home.
    pub home: Option<String>,
    /// The temporary folders. The first is that of `$TMPDIR`.
    pub temporary: Vec<String>,
}

impl Place {
    /// At the root of a repository, for a user with no home.
    pub fn at(root: &str) -> Self {
        Self {
            folder: root.into(),
            roots: vec![root.into()],
            home: None,
            temporary: vec!["/tmp".into()],
        }
    }

    /// `path` as it is compared: with `/` between its parts, and no `.` or `..`. A Windows drive is
    /// its first part, as it is in Git Bash.
    pub fn tidy(path: &str) -> String {
        let mut parts = Vec::new();
        let drive = has_a_drive(path).then(|| path[..1].to_lowercase());
        let separators: &[char] = if drive.is_some() { &['/', '\\'] } else { &['/'] };
        parts.extend(drive.as_deref());
        for part in path.split(separators).skip(parts.len()) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        format!("/{}", parts.join("/"))
    }

    pub(crate) fn written(&self, path: String) -> Written {
        let is_at_home = self.roots.iter().any(|root| below(&path, root).is_some())
            || self.temporary.iter().any(|folder| self.is_scratch(&path, folder))
            || ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty"].contains(&path.as_str())
            || path.starts_with("/dev/fd/");
        Written { path, is_outside: !is_at_home, is_removed: false }
    }

    /// A home or a workspace may itself lie in the temporary folder, and is no scratch for that.
    fn is_scratch(&self, path: &str, temporary: &str) -> bool {
        let top = |path| below(path, temporary).and_then(|rest| rest.split('/').next());
        let mut kept = self.roots.iter().chain(&self.home);
        top(path).is_some_and(|own| kept.all(|folder| top(folder) != Some(own)))
    }
}

/// Where `word` leads from `folder`, if that can be known.
pub(crate) fn resolve(word: &Word, folder: Option<&str>) -> Option<String> {
    match word.text.as_str() {
        _ if word.is_unknown() => None,
        "" => None,
        path if path.starts_with('/') || has_a_drive(path) => Some(Place::tidy(path)),
        path => Some(Place::tidy(&format!("{}/{path}", folder?))),
    }
}

fn has_a_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// The rest of `path`, if it lies inside `folder`.
fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/')?;
    (!rest.is_empty()).then_some(rest)
}

/// Picks paths, much as a line of `.gitignore` does. A folder stands for all that is in it.
///
/// A name with no `/` counts in any folder. Any other pattern starts from the repository's root,
/// unless it begins with `/`, `~/` or `**/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern(String);

impl PathPattern {
    /// Whether it picks the path, or names something inside a folder that is removed.
    pub fn is_touched_by(&self, written: &Written, place: &Place) -> bool {
        let holds = |start: &String| {
            below(&format!("{start}/.").to_lowercase(), &written.path.to_lowercase()).is_some()
        };
        self.matches(&written.path, place)
            || written.is_removed && self.starts(place).iter().any(holds)
    }

    /// The pattern up to its first wildcard, from the root. None if it counts in any folder.
    fn starts(&self, place: &Place) -> Vec<String> {
        let (folders, pattern) = self.anchored(place);
        if pattern.starts_with("**/") {
            return Vec::new();
        }
        let fixed = pattern.split('/').take_while(|step| !step.contains(['*', '?']));
        let fixed = Vec::from_iter(fixed).join("/");
        folders.iter().map(|folder| Place::tidy(&format!("{folder}/{fixed}"))).collect()
    }

    /// Whether it picks `path`, which is from the root. Letter case does not count.
    pub fn matches(&self, path: &str, place: &Place) -> bool {
        let (folders, pattern) = self.anchored(place);
        let inside =
            |folder: &&str| if *folder == "/" { Some(&path[1..]) } else { below(path, folder) };
        folders.iter().filter_map(inside).any(|rest| fits(&pattern, rest))
    }

    /// The folders that it starts from, and the pattern inside them.
    fn anchored<'a>(&self, place: &'a Place) -> (Vec<&'a str>, String) {
        let pattern = self.0.trim_end_matches('/');
        if let Some(rest) = pattern.strip_prefix("~/") {
            (Vec::from_iter(place.home.as_deref()), rest.into())
        } else if pattern.starts_with('/') || has_a_drive(pattern) {
            (vec!["/"], Place::tidy(pattern)[1..].into())
        } else if !pattern.contains('/') || pattern.starts_with("**/") {
            (vec!["/"], format!("**/{pattern}"))
        } else {
            let roots = place.roots.iter().map(String::as_str).collect();
            (roots, pattern.trim_start_matches("./").into())
        }
    }
}

fn fits(pattern: &str, path: &str) -> bool {
    let parts = Vec::from_iter(path.split('/'));
    // How many of the parts the pattern so far may have taken.
    let mut taken = vec![0];
    for step in pattern.split('/') {
        taken = match (step, taken.first()) {
            (_, None) => return false,
            ("**", Some(&least)) => (least..=parts.len()).collect(),
            _ => {
                let step = WildMatch::new_case_insensitive(step);
                let fits = |&at: &usize| parts.get(at).is_some_and(|part| step.matches(part));
                taken.into_iter().filter(fits).map(|at| at + 1).collect()
            }
        };
    }
    !taken.is_empty()
}

impl FromStr for PathPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "" => Err("a path in `writes` is empty"),
            text if text.split('/').any(|step| step == "..") => {
                Err("a path in `writes` cannot have `..`; write it from `/` or `~/`")
            }
            text if text.contains(['{', '[']) && !text.starts_with('/') => {
                Err("a path in `writes` takes only `*`, `**` and `?`; write a list for several")
            }
            text => Ok(Self(text.into())),
        }
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
