//! The paths that well-known programs write or delete.

use crate::{Command, Word, patch};

/// What it deletes or moves away, as written in the command.
pub(crate) fn removed(command: &Command) -> &[Word] {
    match (command.program.as_str(), command.operand(0)) {
        ("rm" | "rimraf" | "trash", _) => &command.operands,
        ("mv", _) => copies(command).0,
        ("git", "rm") if !command.has("--cached") => &command.operands[1..],
        ("git", "mv") => command.operands[1..].split_last().map_or(&[], |(_, sources)| sources),
        _ => &[],
    }
}

/// What else it changes.
pub(crate) fn of(command: &Command) -> Vec<Word> {
    let operands = &command.operands[..];
    let from = |first: usize| operands.get(first..).unwrap_or_default().to_vec();
    let patched = || patch::files(command.input.as_ref().map_or(command.operand(0), |it| &it.text));
    match (command.program.as_str(), command.operand(0)) {
        ("rmdir" | "unlink" | "shred", _) => from(0),
        ("touch" | "mkdir" | "tee" | "truncate", _) => from(0),
        ("chmod" | "chown" | "chgrp", _) => from(1),
        ("cp" | "mv" | "install" | "ln", _) => copies(command).1,
        // A folder on another machine has a colon.
        ("rsync", _) if operands.last().is_some_and(|it| !it.text.contains(':')) => {
            let mut written = copies(command).1;
            written[0].text.push_str("/*");
            written
        }
        ("sed" | "perl", _) if command.has("-i") => {
            let has_a_program = ["-e", "-E", "-f"].iter().any(|flag| command.has(flag));
            let operands = operands.iter().filter(|it| !it.text.is_empty());
            operands.skip(usize::from(!has_a_program)).cloned().collect()
        }
        ("dd", _) => {
            operands.iter().filter_map(|it| Some(it.part(it.text.strip_prefix("of=")?))).collect()
        }
        ("curl" | "wget", _) => {
            command.option("--output").filter(|it| it.text != "-").into_iter().cloned().collect()
        }
        ("find", _) if command.has("-delete") => found(command),
        ("git", "rm" | "mv") => from(1 + removed(command).len()),
        ("git", "restore") => from(1),
        ("git", "checkout") if command.text.contains(" -- ") => from(1),
        ("git", "apply") | ("apply_patch" | "applypatch", _) => patched(),
        ("patch", "") => patched(),
        ("patch", _) => operands[..1].to_vec(),
        _ => Vec::new(),
    }
}

/// What `find` may come upon.
pub(crate) fn found(find: &Command) -> Vec<Word> {
    let name = find.option("-name").or(find.option("-iname")).map_or("*", |it| &it.text);
    let starts = find.operands.iter().enumerate();
    let starts = starts.take_while(|(at, it)| {
        !["(", "!"].contains(&it.text.as_str()) && !find.may_be_values.contains(at)
    });
    let mut starts = Vec::from_iter(starts.map(|(_, start)| start.text.as_str()));
    if starts.is_empty() {
        starts.push(".");
    }
    starts.into_iter().map(|start| Word::vague(format!("{start}/{name}"))).collect()
}

/// The sources, and what is written. Whether the target is a folder is not always known.
fn copies(command: &Command) -> (&[Word], Vec<Word>) {
    let named = command.option("--target-directory").map(|it| (it, &command.operands[..]));
    let Some((target, sources)) = named.or(command.operands.split_last()) else {
        return (&[], Vec::new());
    };
    let inside = sources.iter().map(|source| {
        let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let name = if name == "." { "*" } else { name };
        target.part(&format!("{}/{name}", target.text))
    });
    let is_a_folder = named.is_some() || sources.len() > 1 || target.text.ends_with(['/', '.']);
    let itself = (!is_a_folder || command.program == "rsync").then(|| target.clone());
    let is_a_file = !is_a_folder
        && target.text.rsplit('/').next().is_some_and(|name| name.rfind('.') > Some(0));
    (sources, itself.into_iter().chain(inside.filter(|_| !is_a_file)).collect())
}
