//! Agents' own logs and traces, told apart by their content.
//!
//! Each format's module only rearranges records into a [`LogRun`]. No rule about loops lives here.

mod atif;
mod bills;
mod chains;
mod claude_code;
mod cline;
mod codex;
mod copilot;
mod embedded;
mod endings;
mod gemini;
mod ledger;
mod node;
mod opencode;
mod openhands;
mod otel;
mod pi;
mod replay;
mod run;
mod scanner;
mod swe_agent;

pub use bills::Bill;
pub(crate) use bills::usage_in;
pub use chains::SubagentChains;
pub(crate) use chains::SubagentStart;
pub use endings::CallEnding;
pub use scanner::{Found, Scanner};

use self::node::Lines;
pub(crate) use self::node::Node;
use self::run::LogRun;
use crate::json::Object;

/// A format in which a run is spread over many records. It passes over those it does not know.
trait Log {
    /// Takes the next record, and adds to `ended` the runs that can get no more.
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>);

    /// Gives up the runs that it still holds.
    fn finish(&mut self, ended: &mut Vec<LogRun>);
}

#[derive(Clone, Copy)]
enum Reader {
    /// One record holds whole runs.
    Document(fn(&Object<'_>, &Lines<'_>) -> Vec<LogRun>),
    Log(fn() -> Box<dyn Log>),
}

/// Whether a record is of a format.
type Recognises = fn(&Object<'_>) -> bool;

/// The first format that recognises a record reads it.
const FORMATS: [(&str, Recognises, Reader); 15] = [
    ("leeway", ledger::recognises, Reader::Log(open::<ledger::Ledger>)),
    ("pi", pi::recognises, Reader::Log(open::<pi::Pi>)),
    ("copilot", copilot::recognises, Reader::Log(open::<copilot::Copilot>)),
    ("atif", atif::recognises, Reader::Document(atif::read)),
    ("mini-swe-agent", swe_agent::recognises_mini, Reader::Document(swe_agent::read)),
    ("swe-agent", swe_agent::recognises, Reader::Document(swe_agent::read)),
    ("opencode", opencode::recognises, Reader::Document(opencode::read)),
    ("cline", cline::recognises_history, Reader::Document(cline::read_history)),
    ("cline", cline::recognises, Reader::Log(open::<cline::Cline>)),
    ("openhands", openhands::recognises_history, Reader::Document(openhands::read_history)),
    ("openhands", openhands::recognises, Reader::Log(open::<openhands::OpenHands>)),
    ("otel", otel::recognises, Reader::Log(open::<otel::Otel>)),
    ("codex", codex::recognises, Reader::Log(open::<codex::Codex>)),
    ("gemini", gemini::recognises, Reader::Log(open::<gemini::Gemini>)),
    ("claude-code", claude_code::recognises, Reader::Log(open::<claude_code::ClaudeCode>)),
];

/// A format's name and its reader.
type LogFormat = (&'static str, Reader);

fn format_of(record: &Object<'_>) -> Option<LogFormat> {
    FORMATS
        .into_iter()
        .find_map(|(name, recognises, reader)| recognises(record).then_some((name, reader)))
}

fn open<L: Log + Default + 'static>() -> Box<dyn Log> {
    Box::<L>::default()
}
