//! How a command ended, by what its call returned.
//!
//! A call's status is that of its last command, which may be another. So the output decides, and
//! where that is not plain a person is asked.

use leeway_core::effects::may_be_in_flight;
use leeway_core::ledger::Outcome;

use super::{CommandConfig, Operation};
use crate::config::Config;

/// Words with which a program gives up before it has sent anything, or says that it was turned away.
const NEVER_BEGUN: [&str; 17] = [
    "command not found",
    "unknown flag",
    "unknown shorthand flag",
    "unknown option",
    "unrecognized option",
    "usage:",
    "auth login",
    "must first push",
    "no commits between",
    "could not resolve host",
    "error connecting to",
    "connection refused",
    "http 401",
    "http 403",
    "http 404",
    "http 422",
    "validation failed",
];

/// Words of a failure, for a call whose status is hidden by a pipe or is not reported.
const FAILURES: [&str; 8] =
    ["error:", "fatal:", "failed:", "failed to", "could not", "unable to", "graphql:", "http 5"];

/// Signs that it was struck down, or that the other end was, in the middle of its work.
const CUT_OFF: [&str; 9] = [
    "interrupted",
    "killed",
    "terminated",
    "exit code 124",
    "exit code 13",
    "exit code 143",
    "http 5",
    "something went wrong",
    ": eof",
];

/// An error stands in this many lines at the end, or in the first.
const LAST_LINES: usize = 4;

impl Config {
    /// The outcome of each command called `name` among the `operations` of a call that ended so.
    pub(crate) fn outcome_of(
        &self,
        name: &str,
        operations: &[Operation],
        of_call: &Outcome,
    ) -> Outcome {
        let alike = Vec::from_iter(operations.iter().filter(|it| it.call.tool == name));
        self.command(name).map_or_else(|| of_call.clone(), |table| table.outcome(&alike, of_call))
    }
}

impl CommandConfig {
    /// The outcome of each of the `operations` of this command, in a call that ended so.
    ///
    /// With no operations, the call's text is no longer known.
    fn outcome(&self, operations: &[&Operation], of_call: &Outcome) -> Outcome {
        let (output, has_failed) = match of_call {
            Outcome::Done(result) => (result.as_prose().replace("\\n", "\n"), false),
            Outcome::Failed(why) => (why.clone(), true),
            _ => return of_call.clone(),
        };
        let done =
            || if has_failed { Outcome::Done(output.as_str().into()) } else { of_call.clone() };
        let expected = operations.iter().filter(|it| !it.is_an_alternative).count().max(1);
        let receipts = self.receipt.as_ref().and_then(|it| it.count_in(&output));
        if receipts >= Some(expected) {
            return done();
        }
        let text = output.to_lowercase();
        let says = |text: &str, cues: &[&str]| cues.iter().any(|cue| text.contains(cue));
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
        let ends = lines.iter().take(1).chain(lines.iter().rev().take(LAST_LINES));
        let ends = Vec::from_iter(ends.copied()).join("\n");
        let was_turned_away = says(&text, &NEVER_BEGUN);
        if !has_failed && !was_turned_away && !says(&ends, &FAILURES) {
            return done();
        }
        // A program that says it has "aborted:" did so itself.
        let was_cut_off = says(&ends, &CUT_OFF) || may_be_in_flight(&ends.replace("aborted:", ""));
        let is_shown = !operations.is_empty() && operations.iter().all(|it| !it.hides_output);
        let lacks_its_receipt = receipts == Some(0) && is_shown;
        let speaks_for_it =
            matches!(operations, [only] if only.is_alone || is_missing(only, &text));
        if !was_cut_off && (lacks_its_receipt || (has_failed && was_turned_away && speaks_for_it)) {
            Outcome::NotApplied(output)
        } else if has_failed || receipts.is_some() {
            Outcome::Failed(output)
        } else {
            done()
        }
    }
}

/// Whether the shell says that it lacks the command's own program.
fn is_missing(operation: &Operation, output: &str) -> bool {
    let program = operation.call.tool.split(' ').next().unwrap_or_default();
    output.contains(&format!(" {program}: command not found"))
}
