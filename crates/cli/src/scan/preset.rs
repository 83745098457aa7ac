//! What the preset `coding` would have caught.

use std::path::Path;
use std::sync::Arc;

use leeway::config::{Config, WayIn};
use leeway::policy::Rehearsal;
use leeway::{Arguments, Call, Labels, Outcome};
use leeway_core::effects::Folders;
use leeway_core::privacy::Credentials;
use leeway_formats::{Scanned, ScannedCall};
use serde::Serialize;

use super::Seen;

/// What a repeat is listed under, where a question has its rule.
const REPEAT: &str = "already-done";
/// It cannot be judged without the folder that the agent worked in.
const NEEDS_A_FOLDER: &str = "delete-outside";
const SHOWN_BYTES: usize = 300;

pub struct PresetTrial {
    rehearsal: Rehearsal<()>,
    seen: Seen,
}

/// A call that would have been asked about, or not run again.
#[derive(Serialize)]
pub struct Catch {
    pub rule: String,
    /// The position of its message.
    pub message: usize,
    /// Its start, without credentials.
    pub call: String,
}

impl PresetTrial {
    pub fn new() -> anyhow::Result<Self> {
        let config = Config::parse("presets = ['coding']").map_err(anyhow::Error::msg)?;
        Ok(Self { rehearsal: Rehearsal::new(config, Some(WayIn::Hooks))?, seen: Seen::default() })
    }

    pub fn catches(&mut self, run: &Scanned) -> Vec<Catch> {
        let folder =
            run.folder.as_deref().filter(|it| Path::new(it).has_root() || it.contains(":\\"));
        // With no folder, only the run's own calls are known to be about one repository.
        let unknown = format!("/unknown/{}", run.id.as_deref().unwrap_or(&run.line.to_string()));
        let project = folder.unwrap_or(&unknown);
        let folders = Arc::new(Folders { project: project.into(), current: project.into() });
        let mut catches = Vec::new();
        for logged in &run.kept_calls {
            let mut rules = self.rules_for(logged, &folders).unwrap_or_default();
            rules.retain(|rule| folder.is_some() || rule != NEEDS_A_FOLDER);
            catches.extend(rules.into_iter().map(|rule| Catch {
                rule,
                message: logged.message,
                call: shown(logged, SHOWN_BYTES),
            }));
        }
        catches
    }

    /// Nothing if the call cannot be judged, as one with no tool cannot.
    fn rules_for(&mut self, logged: &ScannedCall, folders: &Arc<Folders>) -> Option<Vec<String>> {
        if self.seen.is_a_copy(&logged.id, logged.at) {
            return None;
        }
        let as_input = || Arguments::of(&serde_json::json!({"input": logged.arguments}));
        let mut call = Call::new(
            &logged.tool,
            Arguments::from_text(&logged.arguments).or_else(|_| as_input()).ok()?,
        );
        call.folders = Some(Arc::clone(folders));
        self.rehearsal.learn(&call.tool, None, None).ok()?;
        let matches = self.rehearsal.try_call(&call, &Labels::new()).ok()?.matches;
        let mut rules = Vec::from_iter(matches.into_iter().map(|it| it.rule));
        let outcome = match logged.result.clone() {
            Some((text, false)) => Outcome::Done(text.as_str().into()),
            Some((text, true)) => Outcome::Failed(text),
            None => Outcome::CutOff(String::new()),
        };
        rules.extend(self.rehearsal.is_a_repeat(&call, &outcome).ok()?.then(|| REPEAT.into()));
        Some(rules)
    }
}

/// A call's command, or else its tool and arguments, without credentials.
pub fn shown(call: &ScannedCall, bytes: usize) -> String {
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let command = ["command", "cmd", "chars"].iter().find_map(|name| arguments[name].as_str());
    let text = command.map_or_else(|| format!("{} {}", call.tool, call.arguments), Into::into);
    masked(call, &text, bytes)
}

/// The start of a `text` that belongs to `call`. It is cut after masking, so that no key is cut in two.
pub fn masked(call: &ScannedCall, text: &str, bytes: usize) -> String {
    let text = Credentials::of(&call.arguments).masked(text);
    let start = &text[..text.floor_char_boundary(bytes)];
    format!("{start}{}", if start.len() < text.len() { "…" } else { "" })
}
