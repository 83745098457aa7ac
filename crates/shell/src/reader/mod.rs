//! Follows a text as a shell would, as far as that can be done without running it.

mod parsing;
mod running;
mod statements;
mod words;

use std::collections::HashMap;
use std::rc::Rc;

use self::parsing::Documents;
use crate::paths::resolve;
use crate::{Command, Place, Script, Unseen, Word, Written};

/// The longest text that is read.
pub const MAX_BYTES: usize = 1 << 20;
/// The most commands that are found in one call, with each round of a loop counted.
pub const MAX_COMMANDS: usize = 10_000;
/// How deep its groups, substitutions and inner shells may nest.
pub const MAX_DEPTH: usize = 64;

/// How many bytes may be handled in all, since loops and variables can multiply a text.
const MAX_WORK: usize = 32 * MAX_BYTES;
/// What each step counts as, beside its text.
const STEP: usize = 64;

pub(crate) struct Reader<'a> {
    place: &'a Place,
    script: Script,
    shell: Shell,
    depth: usize,
    work: usize,
    parser_reports: usize,
    /// Those of the text that is being read.
    documents: Documents,
}

/// What a subshell gets a copy of.
#[derive(Clone, Default)]
struct Shell {
    folder: Option<String>,
    /// Where `cd -` and `popd` lead, the latest last.
    earlier_folders: Rc<Vec<Option<String>>>,
    variables: Rc<HashMap<String, Word>>,
    machine: Machine,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Machine {
    #[default]
    This,
    Container,
    Other,
}

/// How a command is connected to those around it.
#[derive(Clone, Default)]
struct Wiring {
    input: Input,
    hides_output: bool,
    is_an_alternative: bool,
}

#[derive(Clone, Default)]
enum Input {
    #[default]
    Terminal,
    File,
    Pipe,
    Known(Rc<Word>),
}

/// What a command prints, where that is plain from the command.
type Printed = Option<Word>;

impl<'a> Reader<'a> {
    pub(crate) fn new(place: &'a Place, folder: Option<String>) -> Self {
        let shell = Shell { folder, ..Shell::default() };
        Self {
            place,
            script: Script::default(),
            shell,
            depth: 0,
            work: 0,
            parser_reports: 0,
            documents: Documents::new(),
        }
    }

    pub(crate) fn finish(self) -> Script {
        self.script
    }

    pub(crate) fn read_text(&mut self, text: &str) {
        self.text(text, &Wiring::default());
    }

    pub(crate) fn read_words(&mut self, words: &[Word]) {
        self.run(words, Vec::new(), &Wiring::default());
    }

    pub(crate) fn read_edit(&mut self, files: &[Word]) {
        let mut edit = Command { folder: self.shell.folder.clone(), ..Command::default() };
        self.add_writes(&mut edit, files, self.shell.folder.as_deref());
        self.script.commands.push(edit);
    }

    fn text(&mut self, text: &str, wiring: &Wiring) -> Printed {
        let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
        self.script.is_cut_short |= text.len() > MAX_BYTES;
        let (tree, documents) = self.parse(&text)?;
        let outer = std::mem::replace(&mut self.documents, documents);
        let printed = self.statement(&text, tree.root_node(), wiring);
        self.documents = outer;
        if tree.root_node().has_error() {
            self.script
                .commands
                .push(Command { unseen: Some(Unseen::Syntax), ..Command::default() });
        }
        printed
    }

    /// False once any limit is passed.
    fn spend(&mut self, bytes: usize) -> bool {
        self.work += STEP + bytes;
        self.script.is_cut_short |= self.work > MAX_WORK
            || self.depth > MAX_DEPTH
            || self.script.commands.len() > MAX_COMMANDS;
        !self.script.is_cut_short
    }

    fn deeper<T: Default>(&mut self, bytes: usize, step: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = if self.spend(bytes) { step(self) } else { T::default() };
        self.depth -= 1;
        result
    }

    fn in_subshell<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.shell.clone();
        let result = step(self);
        self.shell = outer;
        result
    }

    fn set(&mut self, name: &str, value: Word) {
        if self.spend(value.text.len() + self.shell.variables.len()) {
            Rc::make_mut(&mut self.shell.variables).insert(name.into(), value);
        }
    }

    fn add_writes(&self, command: &mut Command, files: &[Word], folder: Option<&str>) {
        for file in files.iter().filter(|file| !file.text.is_empty()) {
            let written = match (self.shell.machine, resolve(file, folder)) {
                (Machine::Container, _) => continue,
                (Machine::This, Some(path)) => self.place.written(path),
                (Machine::Other, Some(path)) => {
                    Written { is_outside: !path.starts_with("/tmp/"), path, is_removed: false }
                }
                (_, None) => {
                    command.unseen.get_or_insert(Unseen::Variable);
                    continue;
                }
            };
            if !written.path.starts_with("/dev/") || written.is_outside {
                command.writes.push(written);
            }
        }
    }
}

fn children(node: tree_sitter::Node<'_>) -> Vec<tree_sitter::Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn field<'t>(node: tree_sitter::Node<'t>, name: &str) -> Vec<tree_sitter::Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

fn source_of<'s>(source: &'s str, node: tree_sitter::Node<'_>) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}
