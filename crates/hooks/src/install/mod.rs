//! Adding Leeway's hooks to an agent's settings, and taking them out. All else stays as it is,
//! down to its comments and spacing.

mod found;
mod plugin;
mod quoting;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};

pub use self::found::Installed;
use crate::agent::{Agent, EventKind};

const BOM: &str = "\u{FEFF}";

/// What says where the settings and the store are, and who the user is. In GitHub Actions, Gemini CLI
/// gives a hook only the variables that its entry names.
const VARIABLES: [&str; 5] =
    ["LEEWAY_CONFIG", "LEEWAY_STORE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "USER"];

/// An edit to a settings file, which is not yet made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change {
    /// The file.
    pub file: PathBuf,
    /// Its text now, which is empty if there is no such file.
    pub before: String,
    /// Its text afterwards. With none, the file is removed.
    pub after: String,
}

/// Why a settings file was left as it is.
#[derive(Debug, thiserror::Error)]
#[error("cannot edit {}: {why}", file.display())]
pub struct SettingsError {
    file: PathBuf,
    why: String,
}

impl Change {
    /// Makes `command` the one hook of Leeway's in `file`. It must have the words `hook AGENT`.
    pub fn install(agent: Agent, file: &Path, command: &[String]) -> Result<Self, SettingsError> {
        if agent == Agent::Opencode {
            return plugin::change(file, Some(command));
        }
        Self::of(file, |settings| {
            add_hooks(agent, settings, &quoting::join(agent, command, cfg!(windows))?, true)
        })
    }

    /// Takes Leeway's hooks out of `file`, with whatever held nothing else.
    pub fn uninstall(agent: Agent, file: &Path) -> Result<Self, SettingsError> {
        if agent == Agent::Opencode {
            return plugin::change(file, None);
        }
        Self::of(file, |settings| {
            let Some(hooks) = settings.object_value("hooks") else { return Ok(()) };
            let mut has_removed = false;
            for event in hooks.properties() {
                let Some(groups) = event.array_value() else { continue };
                for group in groups.elements() {
                    let own = own_handlers(agent, &group);
                    let is_all_own = !own.is_empty() && own.len() == handlers(&group).len();
                    own.into_iter().for_each(CstObject::remove);
                    if is_all_own {
                        group.remove();
                        has_removed = true;
                        if groups.elements().is_empty() {
                            event.clone().remove();
                        }
                    }
                }
            }
            if has_removed
                && hooks.properties().is_empty()
                && let Some(emptied) = settings.get("hooks")
            {
                emptied.remove();
            }
            Ok(())
        })
    }

    fn read(file: &Path) -> Result<String, SettingsError> {
        match fs::read_to_string(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => {
                read.map_err(|error| SettingsError { file: file.into(), why: error.to_string() })
            }
        }
    }

    fn of(
        file: &Path,
        edit: impl FnOnce(&CstObject) -> Result<(), String>,
    ) -> Result<Self, SettingsError> {
        let failed = |why| SettingsError { file: file.into(), why };
        let before = Self::read(file)?;
        let bom = if before.starts_with(BOM) { BOM } else { "" };
        let text = &before[bom.len()..];
        // What an agent would not read must not look as if it had been set up.
        let strict = ParseOptions {
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(text, &strict).map_err(|error| failed(error.to_string()))?;
        let settings = root
            .object_value_or_create()
            .ok_or_else(|| failed("it is not a JSON object".into()))?;
        let unedited = root.to_string();
        edit(&settings).map_err(failed)?;
        let edited = root.to_string();
        let after = if edited == unedited { before.clone() } else { format!("{bom}{edited}") };
        Ok(Self { file: file.into(), before, after })
    }

    /// Replaces the file in one step. A link to it, and its permissions, are kept.
    pub fn apply(&self) -> Result<(), SettingsError> {
        let write = || {
            if self.after.is_empty() {
                return fs::remove_file(&self.file);
            }
            let file = fs::canonicalize(&self.file).or_else(|_| std::path::absolute(&self.file))?;
            let folder = file.parent().unwrap_or(&file);
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            if let Ok(old) = fs::metadata(&file) {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.write_all(self.after.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(&file).map(drop).map_err(io::Error::from)
        };
        write().map_err(|error| SettingsError { file: self.file.clone(), why: error.to_string() })
    }
}

/// Gives every event a hook of Leeway's. One that is there gets the `command` only if it `replaces` the old.
fn add_hooks(
    agent: Agent,
    settings: &CstObject,
    command: &str,
    replaces: bool,
) -> Result<(), String> {
    let hooks = settings.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
    for (event, kind) in agent.event_kinds() {
        let groups =
            hooks.array_value_or_create(event).ok_or(format!("`hooks.{event}` is not a list"))?;
        let find = || groups.elements().iter().flat_map(|it| own_handlers(agent, it)).next();
        let Some(own) = find() else {
            // With no `matcher`, a group is for every tool.
            let handler = [("type".into(), "command".into()), ("command".into(), command.into())];
            let handler = CstInputValue::Object(
                handler.into_iter().chain(more_settings(agent, kind)).collect(),
            );
            groups.append(CstInputValue::Object(vec![(
                "hooks".into(),
                CstInputValue::Array(vec![handler]),
            )]));
            continue;
        };
        if let Some(old) = own.get("command").filter(|_| replaces) {
            old.set_value(command.into());
        }
        if let Some((name, value)) =
            more_settings(agent, kind).filter(|(name, _)| own.get(name).is_none())
        {
            own.append(&name, value);
        }
    }
    Ok(())
}

fn more_settings(agent: Agent, kind: EventKind) -> Option<(String, CstInputValue)> {
    let passed_on = |name: &str| (name.to_owned(), format!("${{{name}:-}}").into());
    match agent {
        Agent::Gemini => {
            Some(("env".into(), CstInputValue::Object(VARIABLES.map(passed_on).into())))
        }
        _ => (kind == EventKind::Before).then(|| ("onFailure".into(), "block".into())),
    }
}

fn words_of(handler: &CstObject) -> Option<Vec<String>> {
    let command = handler.get("command")?.value()?.as_string_lit()?.decoded_value().ok()?;
    shlex::split(command.trim_start_matches("& "))
}

fn handlers(group: &CstNode) -> Vec<CstNode> {
    let handlers = group.as_object().and_then(|group| group.array_value("hooks"));
    handlers.map(|handlers| handlers.elements()).unwrap_or_default()
}

fn own_handlers(agent: Agent, group: &CstNode) -> Vec<CstObject> {
    let is_own = |words: Vec<String>| {
        words.iter().any(|word| Path::new(word).file_stem().is_some_and(|name| name == "leeway"))
            && words
                .array_windows()
                .any(|[hook, name]| hook == "hook" && *name == agent.to_string())
    };
    let handlers = handlers(group).into_iter().filter_map(|handler| handler.as_object());
    handlers.filter(|handler| words_of(handler).is_some_and(is_own)).collect()
}
