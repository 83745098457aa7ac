//! What a detector is told.

use std::time::Duration;

/// Who wrote a message that is neither the model's nor a tool's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Speaker {
    /// A person. This clears the window.
    Person,
    /// Another agent.
    Agent,
    /// The program that runs the agent: a summary, a reminder, a complaint about a reply.
    Runtime,
    /// The user's role, which any of these may use. Leeway judges by the text and its place.
    Unknown,
    /// The runtime, with a new task: a timer's tick, an event, or the next step of a plan. This
    /// clears the window, and is still no person's word.
    Task,
    /// A tool, whose text or picture arrives in the user's role.
    Tool,
}

/// What a tool is declared to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// It changes nothing.
    Reads,
    /// It changes something.
    Writes,
}

/// One thing that happened in a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The model begins a reply. The thoughts and calls that follow are one turn.
    Reply,
    /// The model's text or reasoning.
    Thought(&'a str),
    /// The model calls a tool.
    Call {
        /// What pairs the call with its result.
        id: &'a str,
        /// The tool's name.
        tool: &'a str,
        /// A JSON value, or any other text.
        arguments: &'a str,
    },
    /// A call returns.
    Result {
        /// The call's id.
        id: &'a str,
        /// What came back.
        text: &'a str,
        /// Whether the tool itself flagged an error. The text is read for one too.
        failed: bool,
    },
    /// Somebody else speaks.
    Input {
        /// Who it is, as far as the caller knows.
        speaker: Speaker,
        /// What they say.
        text: &'a str,
    },
    /// What the host's clock reads, from any fixed origin, at the events that follow. Given before
    /// a call and again before its result, it shows how long the call took.
    Clock(Duration),
}

/// A turn with one call, for callers that see a run one tool call at a time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The model's text or reasoning, if it is known.
    pub thought: &'a str,
    /// The tool's name.
    pub tool: &'a str,
    /// A JSON value, or any other text.
    pub arguments: &'a str,
    /// What came back.
    pub result: &'a str,
    /// Whether the tool itself flagged an error.
    pub failed: bool,
    /// How long the call took, if that is known.
    pub took: Option<Duration>,
}

impl<'a> Step<'a> {
    /// A step with no thought and no error flag.
    pub fn new(tool: &'a str, arguments: &'a str, result: &'a str) -> Self {
        Self { thought: "", tool, arguments, result, failed: false, took: None }
    }
}
