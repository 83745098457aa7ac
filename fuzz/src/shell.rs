//! Shell commands, patches, and the patterns that pick them.

use std::path::Path;
use std::sync::LazyLock;

use leeway::config::Config;
use leeway::policy::Rehearsal;
use leeway::{Arguments, Labels, Outcome};
use leeway_shell::{CommandPattern, PathPattern, Place, Script, Unseen};
use serde_json::json;

use crate::{call_in, project};

static PRESET: LazyLock<Config> =
    LazyLock::new(|| Config::parse("presets = ['coding']").expect("the preset is sound"));

/// The input is tried as a tool's arguments, or else as a command or a patch. Every path comes out tidy.
pub(crate) fn commands(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let arguments =
        Arguments::from_text(&text).or_else(|_| Arguments::of(&json!({"command": text})));
    let Ok(arguments) = arguments else { return false };
    let place = Place { home: Some("/home/user".into()), ..Place::at("/project") };
    let script = Script::of_call("bash", arguments.json().text(), None, &place);

    let first_line = text.lines().next().unwrap_or_default();
    let paths = first_line.parse::<PathPattern>();
    for written in script.commands.iter().flat_map(|command| &command.writes) {
        assert_eq!(Place::tidy(&written.path), written.path);
        paths.iter().for_each(|paths| _ = paths.is_touched_by(written, &place));
    }
    if let Ok(pattern) = first_line.parse::<CommandPattern>() {
        assert_eq!(pattern.to_string().parse().as_ref(), Ok(&pattern));
        script.commands.iter().for_each(|command| _ = pattern.matches(command));
    }
    nothing_hides_an_earlier_command(&text, &place);
    quotes_keep_a_word(&text, &place);
    // Setting the preset up takes far longer than reading does.
    if script.commands.iter().any(|command| command.program == "gh") {
        derive_keys(arguments);
    }
    script.commands.iter().any(|command| command.unseen != Some(Unseen::Syntax))
}

/// A shell runs a whole line before it reads the next, whatever that has.
fn nothing_hides_an_earlier_command(text: &str, place: &Place) {
    let script = Script::parse(&format!("git push\n{text}"), place);
    let push = "git push".parse::<CommandPattern>().expect("a pattern");
    let is_found = |it| push.matches(it) || it.unseen == Some(Unseen::Syntax);
    assert!(script.is_cut_short || script.commands.iter().any(is_found), "{script:?}");
}

fn quotes_keep_a_word(text: &str, place: &Place) {
    // No shell takes a NUL, and Windows' line breaks are read as plain ones.
    let word = text.replace(['\0', '\r'], "");
    let script = Script::parse(&format!("show -- '{}'", word.replace('\'', r"'\''")), place);
    let operands = Vec::from_iter(script.commands.iter().map(|it| it.operand(0)));
    assert!(script.is_cut_short || operands == [word.as_str()], "{script:?}");
}

/// The preset judges the call, and never takes a first one for a repeat.
fn derive_keys(arguments: Arguments) {
    let project = project();
    let call = call_in(project.path(), "bash", arguments);
    let mut rehearsal = Rehearsal::<()>::new(PRESET.clone(), None).expect("the preset is sound");
    rehearsal.learn("bash", None, None).expect("a sound tool");
    // A key has the name of the repository that its command works in, which is read from the disk.
    let commands = rehearsal.read_commands(&call).script.commands;
    let mut folders = commands.iter().filter_map(|command| command.folder.as_ref());
    if folders.all(|folder| Path::new(folder).starts_with(project.path())) {
        drop(rehearsal.try_call(&call, &Labels::new()));
        let outcome = Outcome::Failed(call.arguments.json().text().into());
        assert!(!rehearsal.is_a_repeat(&call, &outcome).is_ok_and(|is_one| is_one));
    }
}
