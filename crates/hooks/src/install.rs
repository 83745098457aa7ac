//! Adding Leeway's hooks to an agent's settings, and taking them out. All else stays as it is,
//! down to its comments and spacing.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};

use crate::agent::{Agent, EventKind};

const BOM: &str = "\u{FEFF}";

/// An edit to a settings file, which is not yet made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change {
    /// The file.
    pub file: PathBuf,
    /// Its text now, which is empty if there is no such file.
    pub before: String,
    /// Its text afterwards.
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
        Self::of(file, |settings| {
            let command =
                shlex::try_join(command.iter().map(String::as_str)).map_err(|it| it.to_string())?;
            let hooks =
                settings.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
            for (event, kind) in agent.event_kinds() {
                let groups = hooks
                    .array_value_or_create(event)
                    .ok_or(format!("`hooks.{event}` is not a list"))?;
                let own = groups.elements().iter().flat_map(|it| own_handlers(agent, it)).next();
                match own.and_then(|own| own.get("command")) {
                    Some(old) => old.set_value(command.as_str().into()),
                    None => drop(groups.append(group(agent, kind, &command))),
                }
            }
            Ok(())
        })
    }

    /// Takes Leeway's hooks out of `file`, with whatever held nothing else.
    pub fn uninstall(agent: Agent, file: &Path) -> Result<Self, SettingsError> {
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

    fn of(
        file: &Path,
        edit: impl FnOnce(&CstObject) -> Result<(), String>,
    ) -> Result<Self, SettingsError> {
        let failed = |why| SettingsError { file: file.into(), why };
        let before = match fs::read_to_string(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| failed(error.to_string()))?,
        };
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

/// With no `matcher`, a group is for every tool.
fn group(agent: Agent, kind: EventKind, command: &str) -> CstInputValue {
    let mut handler = vec![("type".into(), "command".into()), ("command".into(), command.into())];
    if agent == Agent::ClaudeCode && kind == EventKind::Before {
        handler.push(("onFailure".into(), "block".into()));
    }
    let handlers = CstInputValue::Array(vec![CstInputValue::Object(handler)]);
    CstInputValue::Object(vec![("hooks".into(), handlers)])
}

fn handlers(group: &CstNode) -> Vec<CstNode> {
    let handlers = group.as_object().and_then(|group| group.array_value("hooks"));
    handlers.map(|handlers| handlers.elements()).unwrap_or_default()
}

fn own_handlers(agent: Agent, group: &CstNode) -> Vec<CstObject> {
    let words = |handler: &CstObject| {
        shlex::split(&handler.get("command")?.value()?.as_string_lit()?.decoded_value().ok()?)
    };
    let is_own = |words: Vec<String>| {
        words.iter().any(|word| Path::new(word).file_stem().is_some_and(|name| name == "leeway"))
            && words
                .array_windows()
                .any(|[hook, name]| hook == "hook" && *name == agent.to_string())
    };
    let handlers = handlers(group).into_iter().filter_map(|handler| handler.as_object());
    handlers.filter(|handler| words(handler).is_some_and(is_own)).collect()
}
