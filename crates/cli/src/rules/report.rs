//! Verdicts and matches, in words and in JSON.

use std::io::{self, Write};

use leeway::Arguments;
use leeway::ledger::Timestamp;
use leeway::policy::{PastCall, Spend, Trial, TrialVerdict};
use leeway::rules::{RuleMatch, Then};
use serde::Serialize;

use super::replay::{CallPlace, Read};
use crate::records::{self, words};
use crate::terminal::{BAD, BOLD, DIM, GOOD, WARNING, count, plain};

/// Its fields are those of a line of `replay --json`.
#[derive(Serialize)]
struct CallRow<'a> {
    #[serde(flatten)]
    place: &'a CallPlace,
    at: Option<Timestamp>,
    tool: &'a str,
    arguments: &'a Arguments,
    #[serde(flatten)]
    trial: &'a Trial,
}

/// How many calls each verdict, and each rule or limit, would have met.
pub struct MatchCounts {
    denied: usize,
    asked: usize,
    /// Those that would have run only because what they match is observed.
    observed: usize,
    by_rule: Vec<(String, usize)>,
}

/// `is_guarded` says whether anything picks the tool at all.
pub fn write_trial(
    out: &mut impl Write,
    tool: &str,
    trial: &Trial,
    is_guarded: bool,
) -> io::Result<()> {
    let tool = plain(tool);
    let (style, meaning) = match trial.verdict {
        TrialVerdict::Deny => (BAD, "the call would not run".into()),
        TrialVerdict::Ask => (WARNING, "the call would wait for approval".into()),
        _ if is_guarded => (GOOD, "the call would run".into()),
        _ => (GOOD, format!("no rule or limit is for a tool called `{tool}`")),
    };
    writeln!(out, "{style}{}{style:#}: {meaning}", trial.verdict)?;
    trial.matches.iter().try_for_each(|found| write_match(out, found))?;
    for Spend { limit, per, amount, max, .. } in &trial.spends {
        let per = per.as_ref().map(|per| format!(" for {}", words::brief(per, words::BRIEF)));
        writeln!(out, "  spend {}: {amount} of {max}{}", plain(limit), per.unwrap_or_default())?;
    }
    Ok(())
}

pub fn write_past_call(
    out: &mut impl Write,
    PastCall { call, at, .. }: &PastCall,
    trial: &Trial,
    place: &CallPlace,
    as_json: bool,
) -> anyhow::Result<()> {
    let at = Some(*at).filter(|at| at.0 > 0);
    if as_json {
        let row = CallRow { place, at, tool: &call.tool, arguments: &call.arguments, trial };
        return records::write_json(out, &row);
    }
    let place = match place {
        CallPlace { file: Some(file), line: Some(line), .. } => format!("{file}:{line}"),
        CallPlace { file, run, .. } => file.as_ref().unwrap_or(run).clone(),
    };
    let time = at.map(|at| format!(", {}", words::time(at))).unwrap_or_default();
    let tool = words::brief(&call.tool, words::BRIEF);
    let arguments = words::brief(&call.arguments, words::BRIEF);
    writeln!(out, "{BOLD}{tool}{BOLD:#} {arguments}  {DIM}{}{time}{DIM:#}", plain(&place))?;
    Ok(trial.matches.iter().try_for_each(|found| write_match(out, found))?)
}

fn write_match(out: &mut impl Write, found: &RuleMatch) -> io::Result<()> {
    let (style, then) = if found.then == Then::Deny { (BAD, "deny") } else { (WARNING, "ask") };
    let observed = if found.observed { " (only observed)" } else { "" };
    let why = words::brief(&found.why, 4 * words::BRIEF);
    writeln!(out, "  {style}{then:5}{style:#} {}{observed}: {why}", plain(&found.rule))
}

impl MatchCounts {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let by_rule = names.map(|name| (name.to_owned(), 0)).collect();
        Self { denied: 0, asked: 0, observed: 0, by_rule }
    }

    /// Takes a call that has a match.
    pub fn add(&mut self, trial: &Trial) {
        match trial.verdict {
            TrialVerdict::Deny => self.denied += 1,
            TrialVerdict::Ask => self.asked += 1,
            _ => self.observed += 1,
        }
        for found in &trial.matches {
            match self.by_rule.iter_mut().find(|(name, _)| *name == found.rule) {
                Some((_, calls)) => *calls += 1,
                None => self.by_rule.push((found.rule.clone(), 1)),
            }
        }
    }

    pub fn write(&self, out: &mut impl Write, read: &Read) -> io::Result<()> {
        let Self { denied, asked, observed, by_rule } = self;
        if denied + asked + observed > 0 {
            writeln!(out)?;
        }
        let calls = count(read.calls, "call");
        let runs = count(read.runs, "run");
        writeln!(
            out,
            "Of {calls} in {runs}, {denied} would be denied and {asked} would need approval."
        )?;
        if *observed > 0 {
            writeln!(out, "Another {observed} would, if what is only observed were enforced.")?;
        }
        for (name, calls) in by_rule {
            writeln!(out, "{calls:>7}  {}", plain(name))?;
        }
        Ok(())
    }
}
