//! Agents' own logs and traces, told apart by their content.
//!
//! Each format's module only rearranges records into a [`LogRun`]. No rule about loops lives here.

mod atif;
mod chains;
mod claude_code;
mod codex;
mod embedded;
mod endings;
mod gemini;
mod node;
mod openhands;
mod otel;
mod replay;
mod run;
mod scanner;
mod swe_agent;

pub use chains::SubagentChains;
pub(crate) use chains::SubagentStart;
pub use endings::CallEnding;
pub use scanner::{Found, Scanner};

use self::node::Lines;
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
struct LogFormat {
    name: &'static str,
    recognises: fn(&Object<'_>) -> bool,
    reader: Reader,
}

#[derive(Clone, Copy)]
enum Reader {
    /// One record holds whole runs.
    Document(fn(&Object<'_>, &Lines<'_>) -> Vec<LogRun>),
    Log(fn() -> Box<dyn Log>),
}

impl LogFormat {
    const ALL: [Self; 9] = [
        Self::document("atif", atif::recognises, atif::read),
        Self::document("mini-swe-agent", swe_agent::recognises_mini, swe_agent::read),
        Self::document("swe-agent", swe_agent::recognises, swe_agent::read),
        Self::document("openhands", openhands::recognises_history, openhands::read_history),
        Self::log::<openhands::OpenHands>("openhands", openhands::recognises),
        Self::log::<otel::Otel>("otel", otel::recognises),
        Self::log::<codex::Codex>("codex", codex::recognises),
        Self::log::<gemini::Gemini>("gemini", gemini::recognises),
        Self::log::<claude_code::ClaudeCode>("claude-code", claude_code::recognises),
    ];

    fn of(record: &Object<'_>) -> Option<Self> {
        Self::ALL.into_iter().find(|format| (format.recognises)(record))
    }

    const fn document(
        name: &'static str,
        recognises: fn(&Object<'_>) -> bool,
        read: fn(&Object<'_>, &Lines<'_>) -> Vec<LogRun>,
    ) -> Self {
        Self { name, recognises, reader: Reader::Document(read) }
    }

    const fn log<L: Log + Default + 'static>(
        name: &'static str,
        recognises: fn(&Object<'_>) -> bool,
    ) -> Self {
        Self { name, recognises, reader: Reader::Log(|| Box::new(L::default())) }
    }
}
