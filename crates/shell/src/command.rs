//! One command, with its options told from its operands.

use std::fmt;

use crate::Word;
use crate::programs::Syntax;

/// A program with its arguments. An edit tool's call is one with no program.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program's name, in lower case and without its folder.
    pub program: String,
    /// Its operands, subcommands included.
    pub operands: Vec<Word>,
    /// Its flags, with bundles taken apart. One that is known by several names is there under each.
    pub flags: Vec<String>,
    /// The flags that have values, each under the last of its names.
    pub options: Vec<(String, Word)>,
    /// The variables that are set for it alone.
    pub variables: Vec<(String, Word)>,
    /// Its words, with a space between each two.
    pub text: String,
    /// What it is given to read, if the call shows that.
    pub input: Option<Word>,
    /// The folder that it works in, if that is known and on this machine.
    pub folder: Option<String>,
    /// The files that it writes or deletes, as far as they are known.
    pub writes: Vec<Written>,
    /// Why some of what it does cannot be seen.
    pub unseen: Option<Unseen>,
    /// Whether what it prints may be missing from the call's result.
    pub hides_output: bool,
    /// Whether it runs only if an earlier command has failed, or in one arm of a choice.
    pub is_an_alternative: bool,
    /// The places of the operands that follow a flag of which it is not known if it takes a value.
    pub(crate) may_be_values: Vec<usize>,
}

/// A path that a command changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// From the root, with `/` between its parts.
    pub path: String,
    /// Whether it lies neither in the repository nor in a temporary folder.
    pub is_outside: bool,
    /// Whether it is deleted or moved away, with all that is in it.
    pub is_removed: bool,
}

/// Why what a command does cannot be told from the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unseen {
    /// The program, its commands or a path that it writes is only known once it runs.
    Variable,
    /// A shell runs the commands in a file.
    File,
    /// A shell runs what another program prints.
    Pipe,
    /// An interpreter runs code in another language.
    Code,
    /// A shell waits for commands to be typed into it.
    OpenShell,
    /// Part of the text is not understood.
    Syntax,
}

impl Command {
    /// Reads the words of a command, of which there is at least one.
    pub(crate) fn read(words: &[Word]) -> (Self, Syntax, &[Word]) {
        let program = program_name(&words[0].text);
        let mut syntax = Syntax::of(&program);
        let mut command = Self { program, text: Word::joined(words).text, ..Self::default() };
        let mut rest = &words[1..];
        let mut takes_flags = true;
        let mut may_be_a_value = false;
        while let [word, after @ ..] = rest {
            if word.text == "--" && takes_flags {
                takes_flags = false;
                rest = after;
                if syntax.runs_after_dashes() {
                    break;
                }
            } else if takes_flags && word.text.starts_with('-') && word.text.len() > 1 {
                rest = after;
                may_be_a_value =
                    !command.read_flag(word, &mut rest, &syntax) && !syntax.runs_another();
            } else if syntax.enter(&word.text) {
                command.operands.push(Word::exact(syntax.latest_subcommand()));
                rest = after;
                may_be_a_value = false;
            } else if syntax.takes_no_more_operands() {
                break;
            } else {
                if std::mem::take(&mut may_be_a_value) {
                    command.may_be_values.push(command.operands.len());
                } else {
                    syntax.count_operand();
                }
                command.operands.push(word.clone());
                rest = after;
            }
        }
        (command, syntax, rest)
    }

    /// Takes a flag or a bundle, and its value from `rest`. False if the next word may be its value.
    fn read_flag(&mut self, word: &Word, rest: &mut &[Word], syntax: &Syntax) -> bool {
        let (name, value) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(word.part(value))),
            None => (word.text.as_str(), None),
        };
        let first = word.text.get(..2).and_then(|first| syntax.flag(first));
        let is_a_bundle = !name.starts_with("--")
            && syntax.bundles()
            && (first.is_some_and(|it| it.takes_a_value())
                || name[1..].chars().all(|c| c.is_ascii_alphanumeric()));
        if !is_a_bundle {
            return self.add_flag(name, value, rest, syntax);
        }
        let mut is_settled = true;
        for (at, letter) in word.text.char_indices().skip(1) {
            let name = format!("-{letter}");
            let attached = &word.text[at + letter.len_utf8()..];
            if syntax.flag(&name).is_some_and(|it| it.takes_a_value()) || attached.starts_with('=')
            {
                let value = attached.strip_prefix('=').unwrap_or(attached);
                let value = (!attached.is_empty()).then(|| word.part(value));
                return self.add_flag(&name, value, rest, syntax);
            }
            is_settled = self.add_flag(&name, None, rest, syntax);
        }
        // Some programs write a long flag with one dash.
        if name.len() > 2 && first.is_none() {
            self.flags.push(name.into());
        }
        is_settled
    }

    fn add_flag(
        &mut self,
        name: &str,
        mut value: Option<Word>,
        rest: &mut &[Word],
        syntax: &Syntax,
    ) -> bool {
        let known = syntax.flag(name);
        match known {
            Some(flag) => self.flags.extend(flag.names().map(String::from)),
            None => self.flags.push(name.into()),
        }
        if value.is_none() && known.is_some_and(|flag| flag.needs_a_value()) {
            value = rest.split_off_first().cloned();
        }
        let is_settled = known.is_some() || value.is_some();
        let name = known.and_then(|flag| flag.names().last()).unwrap_or(name);
        self.options.extend(value.map(|value| (name.into(), value)));
        is_settled
    }

    /// Whether it has this flag.
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    /// The last value of a flag, by the last of the flag's names.
    pub fn option(&self, flag: &str) -> Option<&Word> {
        self.options.iter().rfind(|(name, _)| name == flag).map(|(_, value)| value)
    }

    /// The value that it is given for a variable.
    pub fn variable(&self, name: &str) -> Option<&Word> {
        self.variables.iter().rfind(|it| it.0.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Whether it is asked only to say what it would do, or how it is used.
    pub fn is_a_dry_run(&self) -> bool {
        let is_off = |value: &Word| ["false", "none", "0"].contains(&value.text.as_str());
        self.has("--help")
            || self.has("-help")
            || (self.has("--dry-run") && !self.option("--dry-run").is_some_and(is_off))
            || self.variable("npm_config_dry_run").is_some_and(|value| !is_off(value))
    }

    /// The text of the operand at `place`, or nothing.
    pub fn operand(&self, place: usize) -> &str {
        self.operands.get(place).map_or("", |word| &word.text)
    }
}

/// A package runner takes a version after the name. Some systems ignore letter case.
pub(crate) fn program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    let name = name.split_once('@').map_or(name.as_str(), |(name, _)| name);
    name.strip_suffix(".exe").or(name.strip_suffix(".cmd")).unwrap_or(name).into()
}

impl Unseen {
    /// What a condition calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Variable => "variable",
            Self::File => "file",
            Self::Pipe => "pipe",
            Self::Code => "code",
            Self::OpenShell => "open_shell",
            Self::Syntax => "syntax",
        }
    }
}

impl fmt::Display for Unseen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Variable => "part of it is only known once it runs",
            Self::File => "it runs the commands in a file",
            Self::Pipe => "it runs what another program prints",
            Self::Code => "it runs code in another language",
            Self::OpenShell => "it opens a shell, into which anything may be typed",
            Self::Syntax => "part of the text is not understood",
        })
    }
}
