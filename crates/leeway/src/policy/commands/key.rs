//! Which operation a command is.
//!
//! A key is stored, so how it is derived must never change.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use leeway_core::effects::{Call, Received, Toolset};
use leeway_core::ledger::{Digest, Labels};
use leeway_core::shared::Normalize;
use leeway_shell::{Command, Word};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{CommandConfig, Reading};
use crate::config::Config;
use crate::policy::expression::Subject;
use crate::repository::{Repository, name_in, repository_name};
use crate::{Arguments, Error};

/// The arguments of the call under which a command is journalled.
pub(super) const KEY: &str = "key";
pub(super) const TEXT: &str = "command";
pub(super) const REPOSITORY: &str = "repository";

/// How much of a command is kept for people to read.
const TEXT_BYTES: usize = 2_000;
/// How much of a file counts in a key.
const FILE_BYTES: u64 = 1 << 20;

/// Programs that only lead up to a command, or pass its output on.
const HARMLESS: [&str; 8] = ["cd", "cat", "echo", "tail", "head", "env", "timeout", "bash"];

/// Git's subcommands after which a branch is still at the same commit.
const LEAVE_THE_TIP: [&str; 8] =
    ["push", "fetch", "status", "log", "diff", "show", "add", "rev-parse"];

/// One of the things that name a command's operation.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(super) enum KeyPart {
    /// Its operands.
    Args,
    /// The first of them, of which a URL counts by its last part. With none, the branch.
    Target,
    /// The branch that it is about, and any other than the usual one that it names as the base.
    Branch,
    /// The values of a flag.
    Flag(String),
    /// What is in the file that a flag names.
    File(String),
}

/// A command that happens once, as a call to the tool that stands for it.
pub(crate) struct Operation {
    pub(crate) call: Call,
    pub(crate) is_an_alternative: bool,
    /// Whether its call has no other command that does anything.
    pub(crate) is_alone: bool,
    pub(super) hides_output: bool,
}

/// One command, among those of its call.
struct Context<'a> {
    reading: &'a Reading,
    earlier: &'a [Command],
    command: &'a Command,
    operands: &'a [Word],
}

impl Config {
    /// The commands in `call` that `[commands]` declares, in order.
    pub(crate) fn operations(
        &self,
        call: &Call,
        reading: &Reading,
        tools: &Toolset,
        labels: &Labels,
    ) -> Result<Vec<Operation>, Error> {
        let is_at_work =
            |it: &&Command| !it.writes.is_empty() || !HARMLESS.contains(&it.program.as_str());
        let at_work = reading.script.commands.iter().filter(is_at_work).count();
        let mut operations = Vec::new();
        for (place, command) in reading.script.commands.iter().enumerate() {
            let declared = self.commands.iter().find_map(|(pattern, table)| {
                let operands = pattern.operands_of(command)?;
                let subject = || Subject::new(call, tools, labels).about(command);
                let applies =
                    table.when.as_ref().is_none_or(|it| it.holds(&subject()).unwrap_or(true));
                applies.then_some((pattern, table, operands))
            });
            let Some((pattern, table, operands)) = declared else { continue };
            let context =
                Context { reading, earlier: &reading.script.commands[..place], command, operands };
            let is_unnamed =
                || table.key.iter().flat_map(|it| context.part(it)).all(|it| it.text.is_empty());
            if reading.is_past && !table.key.is_empty() && is_unnamed() {
                continue;
            }
            operations.push(Operation {
                call: context.call(pattern.as_str(), table, call, labels)?,
                is_an_alternative: command.is_an_alternative,
                is_alone: at_work == 1,
                hides_output: command.hides_output,
            });
        }
        Ok(operations)
    }
}

impl Context<'_> {
    /// Calls are one operation if they agree as spelled or as received. So a second pull request
    /// from a branch is the first again if it has the same title, or if no commit has been added.
    fn call(
        &self,
        tool: &str,
        table: &CommandConfig,
        whole: &Call,
        labels: &Labels,
    ) -> Result<Call, Error> {
        let repository = table.is_per_repository().then(|| self.repository(labels));
        let digest =
            |mut parts: Vec<Word>| {
                // What is not known before the command runs is taken to be the same in the same call.
                if parts.iter().any(|part| part.is_vague) {
                    parts.extend(self.reading.script.commands.iter().flat_map(|it| {
                        [Word::exact(&it.text)].into_iter().chain(it.input.clone())
                    }));
                }
                let texts = parts.iter().map(|part| part.text.as_str());
                Digest::of_fields(repository.as_deref().into_iter().chain(texts)).to_string()
            };
        let arguments = |key: &str| {
            let text = leeway_core::privacy::mask_credentials(&self.command.text);
            let text = &text[..text.floor_char_boundary(TEXT_BYTES)];
            Arguments::of(&json!({KEY: key, TEXT: text, REPOSITORY: repository}))
        };
        let commit = table.key.contains(&KeyPart::Branch).then(|| self.commit()).flatten();
        let by_commit =
            commit.map(|it| digest([self.part(&KeyPart::Branch), vec![Word::exact(it)]].concat()));
        let has_only_a_branch =
            table.key.iter().all(|it| *it == KeyPart::Branch || self.part(it).is_empty());
        let key = match by_commit.clone().filter(|_| has_only_a_branch) {
            Some(key) => key,
            None if table.key.is_empty() => digest(self.all_words()),
            None => digest(table.key.iter().flat_map(|part| self.part(part)).collect()),
        };
        let mut call = Call::new(tool, arguments(&key)?);
        let received = by_commit.map(|key| arguments(&key)).transpose()?;
        call.received = received.map(|values| Received { values, masked: false });
        call.folders.clone_from(&whole.folders);
        Ok(call)
    }

    fn all_words(&self) -> Vec<Word> {
        let Command { flags, options, input, .. } = self.command;
        let mut flags = Vec::from_iter(flags.iter().map(Word::exact));
        flags.extend(
            options.iter().map(|(flag, it)| Word { text: format!("{flag}={}", it.text), ..*it }),
        );
        flags.sort_by(|a, b| a.text.cmp(&b.text));
        [self.operands, &flags, input.as_slice()].concat()
    }

    fn part(&self, part: &KeyPart) -> Vec<Word> {
        let command = self.command;
        let values =
            |flag| command.options.iter().filter(move |(name, _)| name == flag).map(|it| &it.1);
        match (part, self.operands.first()) {
            (KeyPart::Args, _) => self.operands.to_vec(),
            (KeyPart::Target, Some(target)) => {
                let is_a_url = target.text.contains("://");
                let last =
                    target.text.trim_end_matches('/').rsplit('/').next().filter(|_| is_a_url);
                vec![Word {
                    text: last.unwrap_or(&target.text).trim_start_matches('#').into(),
                    ..*target
                }]
            }
            (KeyPart::Target, None) => vec![self.branch()],
            (KeyPart::Branch, _) => {
                let base = command
                    .option("--base")
                    .filter(|it| !["main", "master"].contains(&it.text.as_str()));
                vec![self.branch(), base.cloned().unwrap_or_default()]
            }
            // A field of `gh api` names a file by `@`.
            (KeyPart::Flag(flag), _) => values(flag)
                .map(|value| match value.text.split_once("=@") {
                    Some((_, file)) if !file.contains(' ') => {
                        self.contents(&Word { text: file.into(), ..*value })
                    }
                    _ => plain(value),
                })
                .collect(),
            (KeyPart::File(flag), _) => values(flag).map(|file| self.contents(file)).collect(),
        }
    }

    fn contents(&self, file: &Word) -> Word {
        let unknown = Word { is_vague: true, ..file.clone() };
        if file.text == "-" {
            return self.command.input.as_ref().map_or(unknown, plain);
        }
        let path = self.folder().join(&file.text);
        let name = leeway_shell::Place::tidy(&path.to_string_lossy());
        if let Some(writer) =
            self.earlier.iter().rfind(|it| it.writes.iter().any(|it| it.path == name))
        {
            return writer
                .input
                .as_ref()
                .filter(|_| writer.program == "cat")
                .map_or(unknown, plain);
        }
        let mut bytes = Vec::new();
        let opened =
            (!self.reading.is_past && path.is_file()).then(|| File::open(path).ok()).flatten();
        match opened.map(|it| it.take(FILE_BYTES).read_to_end(&mut bytes)) {
            Some(Ok(_)) => plain(&Word::exact(String::from_utf8_lossy(&bytes))),
            _ => unknown,
        }
    }

    fn folder(&self) -> PathBuf {
        native(self.command.folder.as_ref().unwrap_or(&self.reading.place.folder))
    }

    fn repository(&self, labels: &Labels) -> String {
        let own = repository_name(&native(&self.reading.place.roots[0]));
        let url = self
            .operands
            .first()
            .and_then(|it| it.text.split_once("://"))
            .map(|(_, rest)| Word::exact(Vec::from_iter(rest.split('/').take(3)).join("/")));
        let named =
            self.command.option("--repo").or(url.as_ref()).or(self.command.variable("GH_REPO"));
        let name = match named.filter(|it| !it.is_vague).map(|it| it.text.to_lowercase()) {
            None => repository_name(&self.folder()),
            Some(name) if own.to_lowercase().ends_with(&format!("/{name}")) => own.clone(),
            Some(name) if name.matches('/').count() == 1 && !name.contains(':') => {
                format!("github.com/{name}")
            }
            Some(name) => name_in(&name),
        };
        labels.get(REPOSITORY).filter(|_| name == own).unwrap_or(&name).to_lowercase()
    }

    /// The one that it names, that an earlier command of the call switches to, or that is checked out.
    fn branch(&self) -> Word {
        if let Some(head) = self.command.option("--head").filter(|it| !it.is_vague) {
            return Word::exact(head.text.rsplit(':').next().unwrap_or_default());
        }
        let switched = self.earlier_git().rev().find_map(|git| {
            let created =
                ["-b", "-B", "--create", "--force-create"].iter().find_map(|it| git.option(it));
            let switches = ["checkout", "switch"].contains(&git.operands.first()?.text.as_str());
            created.or(git.operands.get(1)).filter(|_| switches && git.writes.is_empty()).cloned()
        });
        let checked_out = || self.checkout()?.branch().map(Word::exact);
        switched.or_else(checked_out).unwrap_or_default()
    }

    /// The commit that the branch will be at, if no earlier command of the call may move it.
    fn commit(&self) -> Option<String> {
        let leaves_it = |git: &Command| {
            git.operands.first().is_some_and(|it| LEAVE_THE_TIP.contains(&it.text.as_str()))
        };
        self.earlier_git().all(leaves_it).then_some(())?;
        self.checkout()?.commit(&self.branch().text)
    }

    fn checkout(&self) -> Option<Repository> {
        Repository::around(&self.folder()).filter(|_| !self.reading.is_past)
    }

    fn earlier_git(&self) -> impl DoubleEndedIterator<Item = &Command> {
        self.earlier.iter().filter(|it| it.program == "git" && it.folder == self.command.folder)
    }
}

/// A model that writes a text again seldom keeps to its capitals and its spacing.
fn plain(word: &Word) -> Word {
    let text = Normalize::text(&[Normalize::Case], &word.text);
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    Word { text: text.trim_end_matches('.').into(), ..*word }
}

/// A script has a Windows drive as the first part of a path.
fn native(path: &str) -> PathBuf {
    match path.get(1..).and_then(|it| it.split_once('/')) {
        Some((drive, rest)) if cfg!(windows) => Path::new(&format!("{drive}:/")).join(rest),
        _ => path.into(),
    }
}

impl TryFrom<String> for KeyPart {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_str() {
            "args" => Ok(Self::Args),
            "target" => Ok(Self::Target),
            "branch" => Ok(Self::Branch),
            flag if flag.starts_with("@-") => Ok(Self::File(flag[1..].into())),
            flag if flag.starts_with('-') => Ok(Self::Flag(text)),
            _ => Err("must be a flag, a flag after `@`, `args`, `target` or `branch`"),
        }
    }
}
