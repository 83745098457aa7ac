//! Turns a text into a tree.
//!
//! The parser misreads a few things. It is then shown a copy of the text, just as long, in which they are
//! spelled in a way that it reads rightly. `tests/bash.rs` holds the result to what Bash does.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::{Reader, children};

/// How often the parser may report progress, which it does every hundred steps. Recovering from
/// errors can take it far longer than reading does.
const MAX_PARSER_REPORTS: usize = 20_000;

/// A here-document.
#[derive(Clone)]
pub(super) struct Document {
    pub(super) body: Range<usize>,
    /// Whether `$` and backquotes mean anything in it.
    pub(super) expands: bool,
}

/// Each by where its `<<` begins.
pub(super) type Documents = HashMap<usize, Document>;

impl Reader<'_> {
    pub(super) fn parse(&mut self, text: &str) -> Option<(Tree, Documents)> {
        // The parser takes this for one empty substitution, and not for the end and the start of two.
        let mut copy = text.replace("` `", "`_`").into_bytes();
        let mut documents = Documents::new();
        // The end of the latest line with a marker, and of its latest document.
        let mut taken = (0, 0);
        loop {
            let tree = self.tree_of(&copy)?;
            let Some(operator) =
                text.contains("<<").then(|| first_operator(&tree, &copy)).flatten()
            else {
                let joints =
                    Vec::from_iter(nodes(&tree).flat_map(|node| joined_lines(node, &copy)));
                if joints.is_empty() {
                    return Some((tree, documents));
                }
                for joint in joints {
                    copy[joint.clone()].fill(b' ');
                    copy[joint.start] = b';';
                }
                continue;
            };
            // It would end a here-document at any line that begins like its marker, and takes few things
            // after that marker. So it is shown a plain `<`, and blanks for the document.
            copy[operator.start + 1..operator.end].fill(b' ');
            let rest = text[operator.end..].trim_start_matches([' ', '\t']);
            let written = marker_in(rest);
            let marker = written.replace(['\'', '"', '\\'], "");
            let line_end = end_of_line(text, text.len() - rest.len() + written.len());
            let start = if line_end == taken.0 { taken.1 } else { line_end };
            let (body, end) = body_of(text, start, &marker, operator.len() > 2);
            copy[start..end].fill(b' ');
            taken = (line_end, end);
            documents.insert(operator.start, Document { body, expands: marker == written });
        }
    }

    pub(super) fn tree_of(&mut self, text: &[u8]) -> Option<Tree> {
        self.spend(text.len()).then_some(())?;
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let mut reports = self.parser_reports;
        let mut report = |_: &_| {
            reports += 1;
            if reports > MAX_PARSER_REPORTS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut report);
        let tree = parser.parse_with_options(
            &mut |at, _| text.get(at..).unwrap_or_default(),
            None,
            Some(options),
        );
        self.parser_reports = reports;
        self.script.is_cut_short |= tree.is_none();
        tree
    }
}

/// Every node, each before those inside it.
fn nodes(tree: &Tree) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = tree.walk();
    std::iter::successors(Some(cursor.node()), move |_| {
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                cursor.goto_parent().then_some(())?;
            }
        }
        Some(cursor.node())
    })
}

fn first_operator(tree: &Tree, text: &[u8]) -> Option<Range<usize>> {
    let mut pairs = nodes(tree).zip(nodes(tree).skip(1));
    let found = pairs.find(|(first, next)| {
        next.kind() == "heredoc_start" && matches!(&text[first.byte_range()], b"<<" | b"<<-")
    });
    Some(found?.0.byte_range())
}

/// The line breaks inside what must be one command. After a long pipeline, the parser may read on.
fn joined_lines(node: Node<'_>, text: &[u8]) -> Vec<Range<usize>> {
    let kinds = [
        "command",
        "declaration_command",
        "unset_command",
        "redirected_statement",
        "file_redirect",
    ];
    let mut parts = if kinds.contains(&node.kind()) { children(node) } else { Vec::new() };
    parts.retain(|part| part.kind() != "comment");
    let gaps = parts.array_windows().map(|[before, after]| {
        // It counts the line break as part of a word that begins with a backslash.
        let indent =
            text[after.byte_range()].iter().take_while(|it| it.is_ascii_whitespace()).count();
        before.end_byte()..after.start_byte() + indent
    });
    let breaks =
        |gap: &Range<usize>| gap.clone().any(|at| text[at] == b'\n' && text[at - 1] != b'\\');
    gaps.filter(breaks).collect()
}

/// The word with which `text` begins, with its quotes.
fn marker_in(text: &str) -> &str {
    let mut quote = None;
    let ends = |c: char| {
        if quote == Some(c) || (quote.is_none() && matches!(c, '\'' | '"')) {
            quote = quote.xor(Some(c));
        }
        c == '\n' || (quote.is_none() && (c.is_whitespace() || ";&|<>()".contains(c)))
    };
    &text[..text.find(ends).unwrap_or(text.len())]
}

/// Where the next line begins. One that ends in a backslash goes on.
fn end_of_line(text: &str, from: usize) -> usize {
    let mut breaks = text[from..].match_indices('\n').map(|(at, _)| from + at);
    breaks.find(|&at| !text[..at].ends_with('\\')).map_or(text.len(), |at| at + 1)
}

/// The document that begins at `start`, and where its closing marker ends.
fn body_of(text: &str, start: usize, marker: &str, strips_tabs: bool) -> (Range<usize>, usize) {
    let mut at = start;
    for line in text[start..].split_inclusive('\n') {
        let rest = if strips_tabs { line.trim_start_matches('\t') } else { line };
        match rest.strip_prefix(marker) {
            Some("" | "\n") => return (start..at, at + line.len()),
            // Bash lets a substitution end on the marker's line.
            Some(after @ (")\n" | ")\"\n" | ")" | ")\"")) => {
                return (start..at, at + line.len() - after.len());
            }
            _ => at += line.len(),
        }
    }
    (start..at, at)
}
