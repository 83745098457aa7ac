//! Quotes, variables and substitutions.

use tree_sitter::Node;

use super::parsing::Document;
use super::{Machine, Printed, Reader, Wiring, children, source_of};
use crate::Word;

/// Stands for the home on another machine.
pub(super) const OTHER_HOME: &str = "/~";

impl Reader<'_> {
    /// A variable outside quotes is split at its spaces.
    pub(super) fn words(&mut self, source: &str, nodes: &[Node<'_>]) -> Vec<Word> {
        let mut words = Vec::<Word>::new();
        let mut end = None;
        for &node in nodes {
            let word = self.word(source, node);
            // The parser ends a word at an escaped line break, and a shell does not.
            let gap =
                end.replace(node.end_byte()).and_then(|end| source.get(end..node.start_byte()));
            let is_split =
                matches!(node.kind(), "simple_expansion" | "expansion" | "command_substitution")
                    || source_of(source, node).ends_with("[@]}\"");
            match words.last_mut() {
                Some(last) if matches!(gap, Some("" | "\\\n")) => last.push(&word),
                _ if is_split && !word.is_unknown() => {
                    words.extend(word.text.split_whitespace().map(|part| word.part(part)));
                }
                _ => words.push(word),
            }
        }
        words
    }

    pub(super) fn word(&mut self, source: &str, node: Node<'_>) -> Word {
        let mut word = self.part(source, node);
        let written = source_of(source, node);
        if written == "~" || written.starts_with("~/") {
            let home = self.variable("HOME").unwrap_or_else(|| Word::exact(OTHER_HOME));
            word.text.replace_range(..1, &home.text);
        } else if written.starts_with('~') && written[1..].starts_with(char::is_alphabetic) {
            word.text.replace_range(..1, "/home/");
        }
        word
    }

    fn part(&mut self, source: &str, node: Node<'_>) -> Word {
        let written = source_of(source, node);
        let inside =
            |opening: usize| written.get(opening..written.len().saturating_sub(1)).unwrap_or("");
        let word = self.deeper(0, |reader| match node.kind() {
            "word" | "number" => Word::exact(unescaped(written, |_| true)),
            "raw_string" => Word::exact(inside(1)),
            "ansi_c_string" => Word::exact(unescaped(&inside(2).replace("\\n", "\n"), |_| true)),
            "string" => {
                let range = node.start_byte() + 1..node.end_byte().saturating_sub(1);
                reader.quoted(source, node, range)
            }
            "concatenation" | "translated_string" => {
                let mut word = Word::default();
                children(node).into_iter().for_each(|it| word.push(&reader.part(source, it)));
                word
            }
            "array" => {
                let items = Vec::from_iter(children(node).into_iter().filter(Node::is_named));
                Word::joined(&reader.words(source, &items))
            }
            "simple_expansion" | "expansion" => {
                reader.sequence(source, node, &Wiring::default());
                reader.expansion(written).unwrap_or_else(|| Word::vague(written))
            }
            "command_substitution" => {
                let printed = reader.substitution(source, node);
                printed.map_or_else(
                    || Word::vague(written),
                    |it| it.part(it.text.trim_end_matches('\n')),
                )
            }
            _ if node.child_count() == 0 => Word::exact(written),
            _ => {
                reader.statement(source, node, &Wiring::default());
                Word::vague(written)
            }
        });
        if self.spend(word.text.len()) { word } else { Word::default() }
    }

    /// The text in `range`, in which only `$` and backquotes mean anything.
    fn quoted(&mut self, source: &str, node: Node<'_>, range: std::ops::Range<usize>) -> Word {
        let plain = |from, to| {
            Word::exact(unescaped(source.get(from..to).unwrap_or(""), |c| "$`\"\\\n".contains(c)))
        };
        let mut word = Word::default();
        let mut copied = range.start;
        for part in children(node).into_iter().filter(|part| part.child_count() > 0) {
            // The parser may count the space before such a part as its own.
            let written = source_of(source, part);
            let start = part.end_byte() - written.trim_start().len();
            word.push(&plain(copied, start));
            let value = self.part(source, part);
            word.push(&if value.text == written {
                value.part(written.trim_start())
            } else {
                value
            });
            copied = part.end_byte();
        }
        word.push(&plain(copied, range.end));
        word
    }

    pub(super) fn here_document(&mut self, source: &str, document: &Document) -> Word {
        const MARKER: &str = "\u{1}";
        let body = &source[document.body.clone()];
        if !document.expands || !body.contains(['$', '`']) {
            return Word::exact(body);
        }
        // The parser does not look for backquotes here.
        let unescaped = body.replace("\\`", "");
        let pieces = Vec::from_iter(unescaped.split('`'));
        for [_, inside] in pieces[..pieces.len() - 1].as_chunks().0 {
            let wiring = Wiring { hides_output: true, ..Wiring::default() };
            self.in_subshell(|reader| reader.text(inside, &wiring));
        }
        // Nor for a `$` after a line's indentation.
        let unindented = body.split_inclusive('\n').map(|line| match line.trim_start() {
            rest if rest.starts_with('$') => "_".repeat(line.len() - rest.len()) + rest,
            _ => line.into(),
        });
        let opening = format!(": <<{MARKER}\n");
        let alone = |body: &str| format!("{opening}{body}\n{MARKER}\n");
        let tree = self.tree_of(alone(&String::from_iter(unindented)).as_bytes());
        let range = opening.len()..opening.len() + body.len();
        let redirection =
            tree.as_ref().and_then(|it| it.root_node().child(0)?.child_by_field_name("redirect"));
        let node = redirection
            .and_then(|it| children(it).into_iter().find(|it| it.kind() == "heredoc_body"));
        let outer = std::mem::take(&mut self.documents);
        let word =
            node.map_or_else(|| Word::vague(body), |node| self.quoted(&alone(body), node, range));
        self.documents = outer;
        Word { is_vague: word.is_vague || pieces.len() > 1, ..word }
    }

    pub(super) fn substitution(&mut self, source: &str, node: Node<'_>) -> Printed {
        let wiring = Wiring { hides_output: true, ..Wiring::default() };
        self.in_subshell(|reader| reader.sequence(source, node, &wiring))
    }

    /// The value of `$NAME`, `${NAME}`, `${NAME:?why}` or `${NAME:-default}`.
    fn expansion(&self, written: &str) -> Option<Word> {
        let inside = written.trim_start().trim_start_matches(['$', '{']).trim_end_matches('}');
        let end = inside.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inside.len());
        let (name, rest) = inside.split_at(end);
        let keeps_the_value =
            ["", "[@]", "[*]"].contains(&rest) || rest.starts_with(":?") || rest.starts_with(":-");
        self.variable(name).filter(|_| keeps_the_value)
    }

    pub(super) fn variable(&self, name: &str) -> Option<Word> {
        let given = match name {
            "PWD" => self.shell.folder.as_ref(),
            _ if self.shell.machine != Machine::This => None,
            "HOME" | "USERPROFILE" => self.place.home.as_ref(),
            "TMPDIR" | "TMP" | "TEMP" => self.place.temporary.first(),
            "CLAUDE_PROJECT_DIR" => self.place.roots.first(),
            _ => None,
        };
        let stand_in = (name == "HOME").then(|| Word::exact(OTHER_HOME));
        self.shell.variables.get(name).cloned().or(given.map(Word::exact)).or(stand_in)
    }
}

/// `text`, without the backslash before each character that it `escapes`.
fn unescaped(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(next) = characters.next() {
        match characters.next_if(|&it| next == '\\' && escapes(it)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(next)),
        }
    }
    plain
}
