//! The path in a store's URL, which no shell has expanded.
//!
//! Taken as it is, `~/leeway.db` or `$HOME/leeway.db` would be another store in each working folder,
//! and an effect would run once in each.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::location::Address;
use crate::{Fault, Location, Store, StoreError};

/// A kind of store that lies at a path.
#[derive(Clone, Copy)]
pub(crate) struct Engine {
    pub(crate) scheme: &'static str,
    pub(crate) open: fn(&Path) -> Result<Arc<dyn Store>, StoreError>,
}

pub(crate) struct FilePath {
    pub(crate) engine: Engine,
    file: PathBuf,
    /// Where the file would be if a leading `~` were a folder's name, as it once was.
    literal: Option<PathBuf>,
    /// The path up to its last name that a shell would have expanded.
    unexpanded: Option<PathBuf>,
}

impl FilePath {
    pub(crate) fn exact(engine: Engine, file: PathBuf) -> Self {
        Self { engine, file, literal: None, unexpanded: None }
    }

    pub(crate) fn parse(engine: Engine, text: &str) -> Result<Self, &'static str> {
        let written = Path::new(text);
        // A fourth slash before `~` is a common way to say that the path is absolute.
        let unrooted = written.strip_prefix("/").unwrap_or(written);
        let (base, rest, literal) = match unrooted.strip_prefix("~") {
            Ok(rest) if rest.as_os_str().is_empty() => return Err("name a file after `~/`"),
            Ok(rest) => {
                let home = dirs::home_dir().filter(|home| home.is_absolute());
                (home.ok_or("this user has no home folder for `~`")?, rest, Some(written.into()))
            }
            Err(_) => (PathBuf::new(), written, None),
        };
        let names_a_user = literal.is_none() && unrooted.to_string_lossy().starts_with('~');
        let is_unexpanded = |path: &&Path| {
            let is_first = || path.components().filter(|it| *it != Component::RootDir).count() == 1;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            has_variable(&name) || (names_a_user && is_first())
        };
        let unexpanded = rest.ancestors().find(is_unexpanded).map(|path| base.join(path));
        Ok(Self { engine, file: base.join(rest), literal, unexpanded })
    }

    pub(crate) fn file(&self) -> &Path {
        &self.file
    }

    pub(crate) fn check(&self) -> Result<(), StoreError> {
        let refuse = |why: String| Err(StoreError::new(Fault::Url, self.file.display(), why));
        if let Some(old) = self.literal.as_ref().and_then(|path| fs::canonicalize(path).ok())
            && fs::canonicalize(&self.file).ok().as_ref() != Some(&old)
        {
            return refuse(format!(
                "`~` means the home folder, but there is a store in a folder named `~`, at {}; \
                 name that one by its full path, or move it, with its -wal file if it has one",
                old.display()
            ));
        }
        // A name that is really there is no mistake, or else holds a store that is in use.
        match self.unexpanded.as_ref().filter(|path| !path.exists()) {
            Some(path) => refuse(format!(
                "`{}` is not expanded, and nothing has that name; write the path in full, \
                 or begin it with `~/`",
                path.file_name().unwrap_or_default().display()
            )),
            None => Ok(()),
        }
    }
}

impl Address for FilePath {
    fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        (self.engine.open)(&self.file)
    }

    fn url(&self) -> String {
        format!("{}:///{}", self.engine.scheme, self.file.display())
    }

    fn path(&self) -> Option<&FilePath> {
        Some(self)
    }

    fn within(&self, folder: &Path) -> Option<Location> {
        Some(Location(Arc::new(Self {
            engine: self.engine,
            file: folder.join(&self.file),
            literal: self.literal.as_ref().map(|path| folder.join(path)),
            unexpanded: self.unexpanded.as_ref().map(|path| folder.join(path)),
        })))
    }
}

/// Whether `name` has `$NAME`, `${NAME}`, `$(command)` or `%NAME%` in it.
fn has_variable(name: &str) -> bool {
    let begins_name = |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_name = |text: &str| {
        begins_name(text) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let before_last_percent = name.rsplit_once('%').unwrap_or_default().0;
    name.split('$').skip(1).any(|rest| begins_name(rest) || rest.starts_with(['{', '(']))
        || before_last_percent.split('%').skip(1).any(is_name)
}
