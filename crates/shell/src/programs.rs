//! Looks programs up in `programs.txt`.

use once_cell::race::OnceBox;

/// For each line, the names at each level of subcommand, and what stands after the colon.
fn lines() -> &'static [(Vec<&'static str>, &'static str)] {
    static LINES: OnceBox<Vec<(Vec<&str>, &str)>> = OnceBox::new();
    LINES.get_or_init(|| {
        let lines = include_str!("programs.txt").lines().filter(|line| !line.starts_with('#'));
        let lines = lines.filter_map(|line| line.split_once(':'));
        Box::new(lines.map(|(names, terms)| (names.split(' ').collect(), terms)).collect())
    })
}

/// What is known of a command's arguments, by the subcommands that it has had so far.
pub(crate) struct Syntax {
    /// The program and those subcommands.
    path: Vec<String>,
    /// What the lines for each of them say, the program's first.
    levels: Vec<Vec<&'static str>>,
    /// The operands since the last subcommand.
    operands: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Flag(&'static str);

impl Syntax {
    pub(crate) fn of(program: &str) -> Self {
        let is_python =
            program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python";
        let mut syntax = Self { path: Vec::new(), levels: Vec::new(), operands: 0 };
        if !syntax.enter(if is_python { "python" } else { program }) {
            syntax.path.push(program.into());
            syntax.levels.push(Vec::new());
        }
        syntax
    }

    /// Takes `word` as the next subcommand, if it is a known one.
    pub(crate) fn enter(&mut self, word: &str) -> bool {
        let path = || self.path.iter().map(String::as_str).chain([word]);
        let is_its = |names: &[&str]| {
            names.len() == self.path.len() + 1
                && names
                    .iter()
                    .zip(path())
                    .all(|(names, word)| names.split('|').any(|it| it == word))
        };
        let lines = Vec::from_iter(lines().iter().filter(|it| self.operands == 0 && is_its(&it.0)));
        let Some((names, _)) = lines.first() else { return false };
        // Programs that share a line are not one program, and nor are `exec` and `run`.
        let first_name = names[self.path.len()].split('|').next().unwrap_or(word);
        let is_an_alias = ["new", "run-script", "comment"].contains(&word) && !self.path.is_empty();
        self.levels.push(lines.iter().flat_map(|(_, terms)| terms.split_whitespace()).collect());
        self.path.push(if is_an_alias { first_name } else { word }.into());
        true
    }

    pub(crate) fn family(&self) -> &str {
        &self.path[0]
    }

    pub(crate) fn latest_subcommand(&self) -> &str {
        &self.path[self.path.len() - 1]
    }

    pub(crate) fn count_operand(&mut self) {
        self.operands += 1;
    }

    /// Whether the latest subcommand's line has this word.
    pub(crate) fn says(&self, word: &str) -> bool {
        self.levels.last().is_some_and(|terms| terms.contains(&word))
    }

    pub(crate) fn bundles(&self) -> bool {
        !self.levels[0].contains(&"single-dash")
    }

    pub(crate) fn runs_after_dashes(&self) -> bool {
        self.says("runs:--")
    }

    /// Whether the next operand begins another command.
    pub(crate) fn takes_no_more_operands(&self) -> bool {
        self.says("runs:0") || (self.says("runs:1") && self.operands > 0)
    }

    /// Whether a flag that is not known is taken to have no value, since a command follows the flags.
    pub(crate) fn runs_another(&self) -> bool {
        self.says("runs:0") || self.says("runs:1")
    }

    /// A subcommand's flag hides the program's of the same name.
    pub(crate) fn flag(&self, name: &str) -> Option<Flag> {
        let terms = self.levels.iter().rev().flatten().filter(|term| term.starts_with('-'));
        let flags = terms.map(|&term| Flag(term));
        let exact = flags.clone().find(|flag| flag.names().any(|it| it == name));
        if exact.is_some() || name.len() < 4 || !self.levels[0].contains(&"abbreviates") {
            return exact;
        }
        let mut longer = flags.filter(|flag| flag.names().any(|it| it.starts_with(name)));
        longer.next().filter(|_| longer.next().is_none())
    }
}

impl Flag {
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.0.trim_end_matches(['=', '?']).split('|')
    }

    pub(crate) fn takes_a_value(self) -> bool {
        self.0.ends_with(['=', '?'])
    }

    pub(crate) fn needs_a_value(self) -> bool {
        self.0.ends_with('=')
    }
}
