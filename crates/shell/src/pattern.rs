//! Picks commands by their program, subcommands and flags.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::command::program_name;
use crate::{Command, Word};

/// A program, then any subcommands and flags, such as `git push --force`. A word may have `*` and `?`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandPattern {
    text: String,
    program: String,
    subcommands: Vec<String>,
    flags: Vec<String>,
}

impl CommandPattern {
    /// Whether it picks `command`.
    pub fn matches(&self, command: &Command) -> bool {
        self.operands_of(command).is_some()
    }

    /// The operands that follow its subcommands in `command`, if it picks that.
    pub fn operands_of<'a>(&self, command: &'a Command) -> Option<&'a [Word]> {
        if !fits(&self.program, &command.program) {
            return None;
        }
        let mut next = 0;
        for wanted in &self.subcommands {
            loop {
                let operand = &command.operands.get(next)?.text;
                next += 1;
                if fits(wanted, operand) {
                    break;
                }
                // `cargo +nightly publish` names a toolchain.
                let may_come_first = command.may_be_values.binary_search(&(next - 1)).is_ok()
                    || operand.starts_with('+');
                may_come_first.then_some(())?;
            }
        }
        let has = |flag: &String| {
            let is_a_bundle = !flag.starts_with("--");
            command.has(flag)
                || (is_a_bundle && flag.chars().skip(1).all(|it| command.has(&format!("-{it}"))))
        };
        self.flags.iter().all(has).then(|| &command.operands[next..])
    }

    /// The pattern, with one space between each two words.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

fn fits(pattern: &str, word: &str) -> bool {
    match pattern.contains(['*', '?']) {
        true => WildMatch::new_case_insensitive(pattern).matches(word),
        false => pattern.eq_ignore_ascii_case(word),
    }
}

impl FromStr for CommandPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains(['(', ')', '|', '&', ';', '<', '>', '$', '`', '"', '\'']) {
            return Err(
                "a command is named by plain words, such as `git push`, with no shell syntax",
            );
        }
        let words = Vec::from_iter(text.split_whitespace());
        let Some((program, rest)) = words.split_first() else { return Err("a command is empty") };
        if rest.iter().any(|word| word.starts_with('-') && word.contains(['=', '*', ':'])) {
            return Err("a flag in a command stands alone; test its value in `when`");
        }
        let (flags, subcommands) = rest
            .iter()
            .map(|&word| word.to_owned())
            .partition(|it| it.len() > 1 && it.starts_with('-'));
        Ok(Self { text: words.join(" "), program: program_name(program), subcommands, flags })
    }
}

impl fmt::Display for CommandPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
