//! What must hold for any input to the parsers and splicers that Leeway has of its own.
#![expect(unexpected_cfgs, reason = "`scripts/fuzz` sets `fuzzing`")]

mod conditions;
mod hooks;
mod logs;
mod prose;
mod provider;
mod shell;
mod splice;
mod stored;
mod text;

use std::path::Path;
use std::sync::Arc;

use leeway::{Arguments, Call};
use leeway_core::effects::Folders;
use tempfile::TempDir;

/// Panics if the input shows a fault. Returns whether the input was understood.
pub type Check = fn(&[u8]) -> bool;

/// Each target's name, which is also its folder in `seeds`.
pub const TARGETS: &[(&str, Check)] = &[
    ("arguments", stored::arguments),
    ("audit", stored::audit),
    ("conditions", conditions::judge),
    ("hooks", hooks::events_and_settings),
    ("logs", logs::scan),
    ("prose", prose::read),
    ("request", provider::request),
    ("settings", text::settings),
    ("shell", shell::commands),
    ("splice", splice::reply),
    ("steps", text::steps),
    // Its parsers are private, so the store has this check, and replays its seeds.
    #[cfg(fuzzing)]
    ("store", |input| leeway::store::fuzzed::check(input, project().path())),
    ("stream", provider::stream),
];

fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}

/// An empty repository, so that the search for one goes no further up.
fn project() -> TempDir {
    let folder = TempDir::new().expect("a temporary folder");
    std::fs::create_dir(folder.path().join(".git")).expect("a writable folder");
    folder
}

fn call_in(folder: &Path, tool: &str, arguments: Arguments) -> Call {
    let mut call = Call::new(tool, arguments);
    call.folders = Some(Arc::new(Folders { project: folder.into(), current: folder.into() }));
    call
}
