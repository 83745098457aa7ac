//! The files that a patch changes.

use crate::Word;

/// How the patches of Codex and opencode begin.
pub(crate) const OPENING: &str = "*** Begin Patch";

const HEADINGS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// Those of such a patch, or of a unified diff.
pub(crate) fn files(patch: &str) -> Vec<Word> {
    if patch.trim_start().starts_with(OPENING) {
        let lines = patch.lines().map(str::trim);
        let named = lines.filter_map(|line| HEADINGS.iter().find_map(|it| line.strip_prefix(it)));
        return named.map(Word::exact).collect();
    }
    let mut files = Vec::new();
    for (old, new) in patch.lines().zip(patch.lines().skip(1)) {
        if let (Some(old), Some(new)) = (old.strip_prefix("--- "), new.strip_prefix("+++ ")) {
            for (name, prefix) in [(old, "a/"), (new, "b/")] {
                let name = name.split('\t').next().unwrap_or(name).trim();
                files.push(Word::exact(name.strip_prefix(prefix).unwrap_or(name)));
            }
        }
    }
    files.retain(|file| file.text != "/dev/null");
    files
}
