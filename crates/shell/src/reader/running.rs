//! What one command does to its shell, and which other commands it runs.

use std::rc::Rc;

use super::words::OTHER_HOME;
use super::{Input, Machine, Printed, Reader, Wiring};
use crate::paths::resolve;
use crate::programs::Syntax;
use crate::{Command, Unseen, Word, writes};

/// The flags with which a program is told to work in another folder.
const FOLDER_FLAGS: [(&str, &str); 5] = [
    ("git", "-C"),
    ("env", "--chdir"),
    ("sudo", "--chdir"),
    ("make", "--directory"),
    ("terraform", "-chdir"),
];

const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

type Variables = Vec<(String, Word)>;

/// A command that has just been added to the script.
struct Added<'a> {
    place: usize,
    command: &'a Command,
    syntax: &'a Syntax,
    /// Its words from the first that are not its own.
    rest: &'a [Word],
    wiring: &'a Wiring,
}

impl Reader<'_> {
    pub(super) fn run(
        &mut self,
        mut words: &[Word],
        mut variables: Variables,
        wiring: &Wiring,
    ) -> Printed {
        // They follow `env` and `sudo` as words.
        while let Some((name, value)) = words.first().and_then(assigned) {
            variables.push((name, value));
            words = &words[1..];
        }
        words.first()?;
        let input = match &wiring.input {
            Input::Known(text) => Some(Word::clone(text)),
            _ => None,
        };
        let bytes = words.iter().chain(&input).map(|word| word.text.len() + 1).sum();
        self.deeper(bytes, |reader| {
            let actions = words.iter().position(|it| FIND_ACTIONS.contains(&it.text.as_str()));
            let (own, actions) = words.split_at(
                actions.filter(|_| words[0].text.ends_with("find")).unwrap_or(words.len()),
            );
            let (mut command, syntax, rest) = Command::read(own);
            let folder = reader.folder_of(&command);
            command.folder = folder.clone().filter(|_| reader.shell.machine == Machine::This);
            command.variables = variables;
            command.input = input;
            command.hides_output = wiring.hides_output;
            command.is_an_alternative = wiring.is_an_alternative;
            let name = words[0].text.rsplit('/').next().unwrap_or_default();
            if words[0].is_vague && name.contains(['$', '`', ')']) {
                command.unseen = Some(Unseen::Variable);
            }
            let removed = writes::removed(&command).to_vec();
            reader.add_writes(&mut command, &removed, folder.as_deref());
            command.writes.iter_mut().for_each(|it| it.is_removed = true);
            let files = writes::of(&command);
            reader.add_writes(&mut command, &files, folder.as_deref());
            let place = reader.script.commands.len();
            reader.script.commands.push(command.clone());
            let rest = if actions.is_empty() { rest } else { actions };
            reader.follow(
                &Added { place, command: &command, syntax: &syntax, rest, wiring },
                own,
                folder,
            )
        })
    }

    fn folder_of(&self, command: &Command) -> Option<String> {
        let moves = command
            .options
            .iter()
            .filter(|(flag, _)| FOLDER_FLAGS.contains(&(&command.program, flag)));
        moves.fold(self.shell.folder.clone(), |folder, (_, to)| resolve(to, folder.as_deref()))
    }

    fn follow(&mut self, added: &Added<'_>, words: &[Word], folder: Option<String>) -> Printed {
        let &Added { command, syntax, rest, wiring, .. } = added;
        let first = command.operands.first();
        match syntax.family() {
            "cd" | "pushd" | "popd" => self.change_folder(command),
            "read" => {
                for name in &command.operands {
                    self.set(&name.text, Word::vague(format!("${}", name.text)));
                }
            }
            "source" | "." => self.note(added, Unseen::File),
            "trap" if command.operands.len() > 1 => drop(self.inner_text(added, first?)),
            "su" => match command.option("--command") {
                Some(text) => return self.in_subshell(|it| it.inner_text(added, text)),
                None => return self.shell_input(added),
            },
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => {
                return self.in_subshell(|reader| reader.inner_shell(added));
            }
            "python" | "node" | "ruby" | "php" | "deno" | "perl" => return self.interpreter(added),
            "command" if command.has("-v") || command.has("-V") => return rest.first().cloned(),
            "eval" => return self.inner_text(added, &Word::joined(&words[1..])),
            "xargs" => self.xargs(added),
            "parallel" => self.parallel(added),
            "find" => return self.find(added),
            _ if syntax.runs_another() || syntax.runs_after_dashes() => {
                if matches!(syntax.family(), "command" | "builtin" | "time") {
                    return self.run(rest, command.variables.clone(), wiring);
                }
                return self.in_subshell(|reader| {
                    reader.shell.folder = folder;
                    reader.wrapped(added)
                });
            }
            _ => return self.printed(command, words),
        }
        None
    }

    fn note(&mut self, added: &Added<'_>, unseen: Unseen) {
        self.script.commands[added.place].unseen = Some(unseen);
    }

    fn change_folder(&mut self, command: &Command) {
        let target = command.operands.first().cloned().or_else(|| self.variable("HOME"));
        self.spend(self.shell.earlier_folders.len());
        let earlier = Rc::make_mut(&mut self.shell.earlier_folders);
        let folder = match (command.program.as_str(), command.operand(0)) {
            ("popd", _) => return self.shell.folder = earlier.pop().flatten(),
            (_, "-") => earlier.pop().flatten(),
            _ => target.and_then(|it| resolve(&it, self.shell.folder.as_deref())),
        };
        earlier.push(std::mem::replace(&mut self.shell.folder, folder));
    }

    /// Runs the command that follows a program such as `sudo` or `ssh`.
    fn wrapped(&mut self, added: &Added<'_>) -> Printed {
        let &Added { command, syntax, rest, wiring, .. } = added;
        if syntax.says("in-container") {
            self.shell.machine = Machine::Container;
        } else if syntax.says("on-host") {
            self.shell.machine = Machine::Other;
            self.shell.folder = Some(OTHER_HOME.into());
        }
        let logs_in = match syntax.family() {
            "ssh" => {
                !command.operands.is_empty()
                    && !["-N", "-T", "-O", "-G"].iter().any(|it| command.has(it))
            }
            "sudo" | "doas" => command.has("--login") || command.has("--shell"),
            _ => false,
        };
        match command.option("--split-string") {
            Some(text) => {
                self.inner_text(added, &Word::joined(&[std::slice::from_ref(text), rest].concat()))
            }
            None if rest.is_empty() && logs_in => self.shell_input(added),
            None if syntax.says("as-text") => self.inner_text(added, &Word::joined(rest)),
            None => self.run(rest, command.variables.clone(), wiring),
        }
    }

    fn inner_text(&mut self, added: &Added<'_>, text: &Word) -> Printed {
        if text.is_unknown() {
            self.note(added, Unseen::Variable);
            return None;
        }
        self.text(&text.text, added.wiring)
    }

    fn inner_shell(&mut self, added: &Added<'_>) -> Printed {
        let &Added { command, rest, .. } = added;
        for (name, value) in &command.variables {
            self.set(name, value.clone());
        }
        match rest {
            _ if command.has("-n") || command.has("--version") || command.has("--help") => None,
            [text, arguments @ ..] if command.has("-c") => {
                for (number, argument) in arguments.iter().enumerate().take(10) {
                    self.set(&number.to_string(), argument.clone());
                }
                self.inner_text(added, text)
            }
            [file, ..] if !command.has("-s") && file.text != "-" => {
                self.note(added, Unseen::File);
                self.run(rest, command.variables.clone(), added.wiring)
            }
            _ => self.shell_input(added),
        }
    }

    /// Follows a shell that reads its commands from its input.
    fn shell_input(&mut self, added: &Added<'_>) -> Printed {
        match &added.wiring.input {
            Input::Known(text) => {
                let wiring = Wiring { input: Input::Pipe, ..added.wiring.clone() };
                return self.inner_text(&Added { wiring: &wiring, ..*added }, text);
            }
            Input::Terminal => self.note(added, Unseen::OpenShell),
            Input::File => self.note(added, Unseen::File),
            Input::Pipe => self.note(added, Unseen::Pipe),
        }
        None
    }

    /// A module or a script counts as a program, so that `python -m twine` is `twine`.
    fn interpreter(&mut self, added: &Added<'_>) -> Printed {
        let &Added { command, rest, wiring, .. } = added;
        let reads_code = rest.first().is_none_or(|it| it.text == "-")
            && !matches!(wiring.input, Input::Terminal);
        if ["-c", "-e", "-E", "--print"].iter().any(|flag| command.has(flag)) || reads_code {
            self.note(added, Unseen::Code);
            return None;
        }
        let words = Vec::from_iter(command.option("-m").into_iter().chain(rest).cloned());
        self.run(&words, command.variables.clone(), wiring)
    }

    fn xargs(&mut self, added: &Added<'_>) {
        let &Added { command, rest, wiring, .. } = added;
        let input = input_of(command);
        let wiring = Wiring { input: Input::File, ..wiring.clone() };
        let marker = command.option("-I").or(command.option("-J")).map(|it| it.text.as_str());
        match marker.or(command.has("-i").then_some("{}")) {
            Some(marker) => self.run_for_each(rest, marker, &input.lines(), &wiring),
            None if rest.is_empty() => {}
            None => {
                let items = shlex::split(&input.text).unwrap_or_default();
                let items = items.iter().map(|item| input.part(item));
                self.run(&Vec::from_iter(rest.iter().cloned().chain(items)), Vec::new(), &wiring);
            }
        }
    }

    /// Its command is text for a shell, run once for each item after `:::`, or each line of input.
    fn parallel(&mut self, added: &Added<'_>) {
        let mut parts = added.rest.split(|word| word.text == ":::");
        let mut text = Word::joined(parts.next().unwrap_or_default());
        if !text.text.contains("{}") {
            text.text.push_str(" {}");
        }
        let mut items = Vec::from_iter(parts.flatten().cloned());
        if items.is_empty() {
            items = input_of(added.command).lines();
        }
        let wiring = Wiring { input: Input::File, ..added.wiring.clone() };
        self.run_for_each(&[Word::exact("sh"), Word::exact("-c"), text], "{}", &items, &wiring);
    }

    fn find(&mut self, added: &Added<'_>) -> Printed {
        let found = writes::found(added.command);
        for action in added.rest.split(|word| FIND_ACTIONS.contains(&word.text.as_str())) {
            let end = action.iter().position(|word| word.text == ";" || word.text == "+");
            self.run_for_each(&action[..end.unwrap_or(action.len())], "{}", &found, added.wiring);
        }
        Some(Word::vague(Vec::from_iter(found.iter().map(|it| it.text.as_str())).join("\n")))
    }

    fn run_for_each(&mut self, words: &[Word], marker: &str, items: &[Word], wiring: &Wiring) {
        for item in items {
            let uses: usize = words.iter().map(|word| word.text.matches(marker).count()).sum();
            if !self.spend(uses.saturating_mul(item.text.len())) {
                return;
            }
            let fill = |word: &Word| match word.text.contains(marker) {
                true => Word {
                    text: word.text.replace(marker, &item.text),
                    is_vague: word.is_vague || item.is_vague,
                },
                false => word.clone(),
            };
            self.run(&Vec::from_iter(words.iter().map(fill)), Vec::new(), wiring);
        }
    }

    fn printed(&self, command: &Command, words: &[Word]) -> Printed {
        let operands = &command.operands[..];
        match (command.program.as_str(), operands) {
            ("echo", _) => {
                let own = words[1..]
                    .iter()
                    .take_while(|it| ["-n", "-e", "-E"].contains(&it.text.as_str()));
                Some(Word::joined(&words[1 + own.count()..]))
            }
            ("printf", [format]) => Some(format.part(&format.text.replace("\\n", "\n"))),
            ("printf", [format, items @ ..]) if ["%s", "%s\\n"].contains(&format.text.as_str()) => {
                let texts = Vec::from_iter(items.iter().map(|it| it.text.as_str()));
                Some(Word::joined(items).part(&texts.join("\n")))
            }
            ("cat", []) | ("tee", _) => command.input.clone(),
            // What is left of some paths lies where they all do.
            ("grep" | "sort" | "uniq" | "head" | "tail", _) => {
                command.input.clone().filter(|it| it.is_vague)
            }
            ("which", [program]) => Some(program.clone()),
            ("pwd", _) => self.variable("PWD"),
            ("mktemp", _) => {
                Some(Word::vague(format!("{}/$(mktemp)", self.place.temporary.first()?)))
            }
            ("git", _) if command.has("--show-toplevel") => {
                self.place.roots.last().map(Word::exact)
            }
            _ => None,
        }
    }
}

fn assigned(word: &Word) -> Option<(String, Word)> {
    let (name, value) = word.text.split_once('=')?;
    let is_a_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_a_name.then(|| (name.into(), word.part(value)))
}

fn input_of(command: &Command) -> Word {
    command.input.clone().unwrap_or_else(|| Word::vague("$input"))
}
