//! The commands inside a call: where they run, which of them happen once, and how those ended.

mod key;
mod outcome;
mod table;

use std::path::Path;

use leeway_core::effects::Call;
use leeway_shell::{Place, Script};

pub(crate) use self::key::Operation;
pub(crate) use self::table::CommandConfig;
use crate::config::Config;
use crate::repository::Repository;

/// Where scratch files go, whatever `$TMPDIR` says.
const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/dev/shm"];

/// What a call would do, and where.
#[doc(hidden)]
pub struct Reading {
    /// Its commands.
    pub script: Script,
    /// The folders by which their paths were resolved.
    pub place: Place,
    /// Whether the call was made long ago, so that the files as they are now say nothing of it.
    pub(super) is_past: bool,
}

impl Config {
    /// Reads the commands and the edits in `call`.
    #[doc(hidden)]
    pub fn read_commands(&self, call: &Call) -> Reading {
        let place = place_of(call);
        let named = self.tools.get(&call.tool).and_then(|tool| tool.command.as_deref());
        let mut script = Script::of_call(&call.tool, call.arguments.json().text(), named, &place);
        // The tool may take the other of two values.
        script.is_cut_short |= call.arguments.is_ambiguous() && !script.commands.is_empty();
        Reading { script, place, is_past: false }
    }

    /// The entry of `[commands]` whose tool is called `name`.
    pub(crate) fn command(&self, name: &str) -> Option<&CommandConfig> {
        self.commands.iter().find(|(pattern, _)| pattern.as_str() == name).map(|(_, table)| table)
    }

    /// Whether a rule, a limit or `[commands]` is about commands.
    #[doc(hidden)]
    pub fn guards_commands(&self) -> bool {
        let mut enforced = self.clauses().filter(|(_, it)| !it.is_observed(self.observe_only));
        !self.commands.is_empty() || enforced.any(|(_, clause)| clause.is_about_commands())
    }
}

fn place_of(call: &Call) -> Place {
    let here = || std::env::current_dir().unwrap_or_default();
    let (project, current) = match call.folders.as_deref() {
        Some(folders) => (folders.project.clone(), folders.current.clone()),
        None => (here(), here()),
    };
    let tidy = |path: &Path| Place::tidy(&path.to_string_lossy());
    let own = Repository::around(&project);
    let mut roots = vec![tidy(own.as_ref().map_or(&project, |it| &it.root))];
    if let Some(own) = own.filter(|_| current != project) {
        let worktree = Repository::around(&current).filter(|it| it.common == own.common);
        roots.extend(worktree.map(|it| tidy(&it.root)));
    }
    let temporary = [tidy(&std::env::temp_dir())].into_iter().chain(TEMPORARY.map(String::from));
    Place {
        folder: tidy(&current),
        roots,
        home: std::env::home_dir().as_deref().map(tidy),
        temporary: temporary.collect(),
    }
}
