//! Finds the commands and the edits in a tool call, by its arguments' names.
//!
//! Agents and frameworks name their tools as they please, and agree on the names of the arguments.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::paths::resolve;
use crate::reader::Reader;
use crate::{Place, Script, Word, patch};

const COMMANDS: [&str; 4] = ["command", "cmd", "commands", "command_line"];
const PATCHES: [&str; 4] = ["command", "input", "patch", "patchText"];
const FOLDERS: [&str; 5] = ["workdir", "cwd", "dir_path", "directory", "working_directory"];
const PATHS: [&str; 7] =
    ["file_path", "filePath", "notebook_path", "path", "target_file", "source", "destination"];
const NEW_TEXTS: [&str; 10] = [
    "content",
    "contents",
    "new_string",
    "newString",
    "newText",
    "new_str",
    "new_source",
    "file_text",
    "edits",
    "diff",
];
/// Words in the name of a tool that changes the path which it is given, with no new text.
const CHANGES: [&str; 6] = ["write", "edit", "delete", "remove", "move", "rename"];

impl Script {
    /// The commands of a text for a shell.
    pub fn parse(text: &str, place: &Place) -> Self {
        let mut reader = Reader::new(place, Some(place.folder.clone()));
        reader.read_text(text);
        reader.finish()
    }

    /// What a call to `tool` does, with `arguments` in JSON. `named` is an argument that holds
    /// commands, if that has none of the usual names.
    pub fn of_call(tool: &str, arguments: &str, named: Option<&str>, place: &Place) -> Self {
        // Half a surrogate pair is valid JSON, and must not hide the command that it stands in.
        let unreadable = || Self { commands: Vec::new(), is_cut_short: true };
        let Ok(arguments) = serde_json::from_str::<BTreeMap<String, &RawValue>>(arguments) else {
            return unreadable();
        };
        let text = |name: &str| serde_json::from_str::<String>(arguments.get(name)?.get()).ok();
        let path = |path: String| match (path.strip_prefix("~/"), &place.home) {
            (Some(rest), Some(home)) => Word::exact(format!("{home}/{rest}")),
            _ => Word::exact(path),
        };
        let folder = FOLDERS.into_iter().find_map(text);
        let folder = folder.and_then(|it| resolve(&path(it), Some(&place.folder)));
        let mut reader = Reader::new(place, folder.or_else(|| Some(place.folder.clone())));

        let is_a_patch = |text: &String| text.trim_start().starts_with(patch::OPENING);
        let own_patch = PATCHES.into_iter().filter_map(text).find(is_a_patch);
        let mut files =
            own_patch.or_else(|| text("patch")).map(|it| patch::files(&it)).unwrap_or_default();
        let tool = tool.to_lowercase();
        let is_a_viewer = || text("command").is_some_and(|it| it == "view");
        if NEW_TEXTS.iter().any(|&name| arguments.contains_key(name))
            || (CHANGES.iter().any(|word| tool.contains(word)) && !is_a_viewer())
        {
            files.extend(PATHS.into_iter().filter_map(text).map(path));
        }
        if !files.is_empty() {
            reader.read_edit(&files);
        }

        let typed = tool.ends_with("write_stdin").then_some("chars");
        let named = named.filter(|name| !COMMANDS.contains(name));
        for name in named.into_iter().chain(typed).chain(COMMANDS) {
            let Some(value) = arguments.get(name) else { continue };
            match serde_json::from_str(value.get()) {
                Ok(Value::String(text)) if !is_a_patch(&text) => reader.read_text(&text),
                Ok(Value::Array(items)) => {
                    let items = items.iter().filter_map(Value::as_str);
                    match name {
                        "commands" => items.for_each(|text| reader.read_text(text)),
                        _ => reader.read_words(&Vec::from_iter(items.map(Word::exact))),
                    }
                }
                Ok(_) => {}
                Err(_) => return unreadable(),
            }
        }
        reader.finish()
    }
}
