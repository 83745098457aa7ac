//! Lists, pipelines, loops and redirections.

use std::rc::Rc;

use tree_sitter::Node;

use super::{Input, Printed, Reader, Wiring, children, field, source_of};
use crate::{Command, Word};

/// A loop over more values than this is followed once, with its variable unknown.
const MAX_ROUNDS: usize = 64;

/// Programs that show what they read, or at least its end.
const PAGERS: [&str; 4] = ["cat", "tee", "tail", "head"];

/// A command or a group in a list of pipelines.
struct Stage<'t> {
    /// None if it has only redirections.
    node: Option<Node<'t>>,
    redirections: Vec<Node<'t>>,
    /// The operator before it.
    joint: &'t str,
}

/// What the redirections of one command come to.
#[derive(Default)]
struct Redirected {
    files: Vec<Word>,
    /// The parser takes the words after a redirection for part of it.
    words: Vec<Word>,
}

impl Reader<'_> {
    pub(super) fn statement(&mut self, source: &str, node: Node<'_>, outer: &Wiring) -> Printed {
        self.deeper(0, |reader| {
            let mut printed = None;
            for pipeline in stages_of(node)
                .chunk_by(|_, next| next.joint.starts_with('|') && next.joint != "||")
            {
                let is_an_alternative = outer.is_an_alternative || pipeline[0].joint == "||";
                printed = reader.pipeline(
                    source,
                    pipeline,
                    &Wiring { is_an_alternative, ..outer.clone() },
                );
            }
            printed
        })
    }

    fn pipeline(&mut self, source: &str, stages: &[Stage<'_>], outer: &Wiring) -> Printed {
        if let [only] = stages {
            return self.stage(source, only, outer.clone());
        }
        let last_filter = stages.iter().rposition(|stage| {
            let program = stage.node.and_then(|it| source_of(source, it).split_whitespace().next());
            !program.is_some_and(|it| PAGERS.contains(&it))
        });
        let mut wiring = outer.clone();
        let mut printed = None;
        for (place, stage) in stages.iter().enumerate() {
            wiring.hides_output = outer.hides_output || Some(place) < last_filter;
            printed = self.in_subshell(|reader| reader.stage(source, stage, wiring.clone()));
            wiring.input = printed.clone().map_or(Input::Pipe, |text| Input::Known(Rc::new(text)));
        }
        printed
    }

    fn compound(&mut self, source: &str, node: Node<'_>, wiring: &Wiring) -> Printed {
        match node.kind() {
            "variable_assignment" => {
                let (name, value) = self.assignment(source, node);
                self.set(&name, value);
                None
            }
            "for_statement" => self.for_loop(source, node, wiring),
            "subshell" | "function_definition" => {
                self.in_subshell(|it| it.sequence(source, node, wiring))
            }
            "command_substitution" | "process_substitution" => {
                self.substitution(source, node);
                None
            }
            "elif_clause" | "else_clause" | "case_item" => {
                self.sequence(source, node, &Wiring { is_an_alternative: true, ..wiring.clone() })
            }
            _ => self.sequence(source, node, wiring),
        }
    }

    /// Gives what its one statement prints, if it has only one.
    pub(super) fn sequence(&mut self, source: &str, node: Node<'_>, wiring: &Wiring) -> Printed {
        let parts = children(node);
        let mut printed = Vec::new();
        for (place, &part) in parts.iter().enumerate().filter(|(_, part)| part.child_count() > 0) {
            printed.push(if parts.get(place + 1).is_some_and(|next| next.kind() == "&") {
                let wiring = Wiring { hides_output: true, ..wiring.clone() };
                self.in_subshell(|it| it.statement(source, part, &wiring))
            } else {
                self.statement(source, part, wiring)
            });
        }
        printed.pop().flatten().filter(|_| printed.is_empty())
    }

    fn for_loop(&mut self, source: &str, node: Node<'_>, wiring: &Wiring) -> Printed {
        let name = source_of(source, node.child_by_field_name("variable")?);
        let mut values = self.words(source, &field(node, "value"));
        if values.is_empty() || values.len() > MAX_ROUNDS {
            values = vec![Word::vague(format!("${name}"))];
        }
        for mut value in values {
            value.is_vague |= value.text.contains(['*', '?', '{']);
            self.set(name, value);
            self.statement(source, node.child_by_field_name("body")?, wiring);
        }
        None
    }

    fn stage(&mut self, source: &str, stage: &Stage<'_>, mut wiring: Wiring) -> Printed {
        let mut found = Redirected::default();
        for &redirection in &stage.redirections {
            self.redirection(source, redirection, &mut wiring, &mut found);
        }
        let folder = self.shell.folder.clone();
        let mut own = None;
        let printed = match stage.node {
            Some(node) if node.kind() == "command" => {
                let (variables, mut words) = self.command_words(source, node);
                words.append(&mut found.words);
                own = Some(self.script.commands.len());
                self.run(&words, variables, &wiring)
            }
            Some(node) => self.compound(source, node, &wiring),
            None => None,
        };
        if !found.files.is_empty() {
            let own = own.filter(|&own| own < self.script.commands.len()).unwrap_or_else(|| {
                self.script.commands.push(Command { folder: folder.clone(), ..Command::default() });
                self.script.commands.len() - 1
            });
            let mut command = std::mem::take(&mut self.script.commands[own]);
            self.add_writes(&mut command, &found.files, folder.as_deref());
            self.script.commands[own] = command;
        }
        printed
    }

    fn redirection(
        &mut self,
        source: &str,
        node: Node<'_>,
        wiring: &mut Wiring,
        found: &mut Redirected,
    ) {
        let parts = children(node);
        match node.kind() {
            "herestring_redirect" => {
                let text = parts.last().map(|&text| self.word(source, text));
                wiring.input = Input::Known(text.unwrap_or_default().into());
            }
            _ => {
                let mut words = self.words(source, &field(node, "destination")).into_iter();
                let target = words.next().unwrap_or_default();
                found.words.extend(words);
                let operator =
                    parts.iter().find(|part| !part.is_named()).map_or("", |it| it.kind());
                let is_a_descriptor = operator == ">&" && target.text.parse::<u8>().is_ok();
                let descriptor =
                    node.child_by_field_name("descriptor").map(|it| source_of(source, it));
                if operator == "<" {
                    let at = node.start_byte() + descriptor.map_or(0, str::len);
                    let document = self.documents.get(&at).cloned();
                    wiring.input = document.map_or(Input::File, |it| {
                        Input::Known(self.here_document(source, &it).into())
                    });
                } else if operator.contains('>') && !is_a_descriptor {
                    wiring.hides_output |= matches!(descriptor, None | Some("1"));
                    found.files.push(target);
                }
            }
        }
    }

    /// The variables that are set for a simple command, and its words.
    fn command_words(&mut self, source: &str, node: Node<'_>) -> (Vec<(String, Word)>, Vec<Word>) {
        let mut variables = Vec::new();
        let mut words = Vec::new();
        for part in children(node) {
            match part.kind() {
                "variable_assignment" => variables.push(self.assignment(source, part)),
                "command_name" => words.extend(part.child(0)),
                "subshell" => drop(self.statement(source, part, &Wiring::default())),
                kind if kind.ends_with("_redirect") || kind == "comment" => {}
                _ => words.push(part),
            }
        }
        (variables, self.words(source, &words))
    }

    fn assignment(&mut self, source: &str, node: Node<'_>) -> (String, Word) {
        let name = node.child_by_field_name("name").map_or("", |it| source_of(source, it));
        let mut value = Word::default();
        if children(node).iter().any(|part| part.kind() == "+=") {
            value = self.variable(name).unwrap_or_else(|| Word::vague(format!("${name}")));
        }
        if let Some(given) = node.child_by_field_name("value") {
            value.push(&self.word(source, given));
        }
        (name.into(), value)
    }
}

/// Lays a statement out flat, since the parser nests lists and pipelines as no shell does: it hangs a
/// redirection on all that comes before it.
fn stages_of(node: Node<'_>) -> Vec<Stage<'_>> {
    let mut stages = Vec::<Stage<'_>>::new();
    let mut joint = "";
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "redirected_statement" if node.child_by_field_name("body").is_none() => {
                stages.push(Stage { node: None, redirections: Vec::new(), joint });
                pending.extend(children(node).into_iter().rev());
            }
            "list" | "pipeline" | "negated_command" | "redirected_statement" => {
                pending.extend(children(node).into_iter().rev());
            }
            operator @ ("&&" | "||" | "|" | "|&") => joint = operator,
            "!" | "comment" => {}
            kind if kind.ends_with("_redirect") => {
                stages.last_mut().into_iter().for_each(|last| last.redirections.push(node));
            }
            _ => stages.push(Stage {
                node: Some(node),
                redirections: field(node, "redirect"),
                joint,
            }),
        }
    }
    stages
}
