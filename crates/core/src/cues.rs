//! Every word that the loop checks and the rule for speakers know. This is data, and holds no rule.
//!
//! The words are English, as the output of most tools is. A cue may make a verdict earlier or
//! gentler, and no halt rests on the lack of one. A declared effect or an error flag overrules it.

/// What a word or a phrase may show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    // In a result.
    /// Something went wrong.
    Failure,
    /// A failure, unless it stands beside a [`Cue::Zero`], as in "0 errors".
    Fault,
    /// None of something.
    Zero,
    /// It turns the next word round.
    Negation,
    /// An exit code follows.
    Exit,
    /// Time ran out, which is how many waits end.
    Timeout,
    /// A search found nothing.
    Miss,
    /// Something was carried out.
    Success,
    /// A command printed nothing.
    Silence,
    /// A check passed.
    Passed,
    /// Something now exists, or has gone out, that a repeat would duplicate.
    Receipt,
    /// It takes back [`Cue::Receipt`], as the name of a record's field does.
    Field,
    /// A job is not finished yet.
    Pending,
    /// It takes back [`Cue::Pending`].
    Over,
    /// The duration that follows is how long the call took.
    Took,
    /// The number that follows changes though nothing has happened.
    Noise,
    /// The number that follows is an id.
    Id,

    // In a call.
    /// In a tool's name: it lets time pass.
    Waits,
    /// A pause of the length that follows.
    Sleep,
    /// In a name: it makes or sends something.
    Makes,
    /// In a name: it leaves nothing lasting, whatever else the name says.
    Looks,
    /// In a name: it searches.
    Searches,
    /// An argument's name: it is the time that the call may take.
    Allowance,
    /// An argument's name: it is a command.
    Command,
    /// An argument's name: it is a caption for a person.
    Caption,

    // In a thought.
    /// Things are as they were.
    Unchanged,
    /// Something is amiss.
    Trouble,
    /// The last attempt did not work, and another follows.
    TriesAgain,
    /// The result is none of the speaker's doing.
    Excuse,
    /// The speaker checks something.
    Checking,
    /// The speaker does it on top of what was done before.
    OnceMore,

    // In the label of a message in the user's role, or of a part of a reply.
    /// A runtime's remark, which sets no task.
    Notice,
    /// A runtime sends the agent back to the task that it had ended.
    Again,
    /// A timer or an event wakes the agent, or a plan moves on.
    Tick,
    /// What a tool returned.
    Result,
    /// Another agent's words.
    Agent,
    /// A person's own words.
    Person,
    /// In a heading, a runtime's phrase. Other headings may be a person's.
    Runtime,
    /// As a whole heading, a runtime that names itself.
    Signature,
    /// A summary, if it has a [`Cue::Compaction`] too.
    Summary,
    /// The occasion for a runtime's summary.
    Compaction,
    /// The model's reasoning, which is no call.
    Thinking,
    /// A call follows.
    Action,
}

/// Letter case and punctuation play no part. A phrase has one word or two, and "t" is the end of
/// "isn't" and the like.
#[rustfmt::skip]
pub const WORDS: &[(Cue, &[&str])] = &[
    (Cue::Failure, &[
        "cannot", "could not", "unable", "invalid", "denied", "refused", "forbidden",
        "unauthorized", "unavailable", "rejected", "traceback", "fatal", "panicked", "no such",
        "not found", "not allowed", "not permitted", "not supported", "not exist", "not defined",
        "ok false", "blocked", "success false",
    ]),
    (Cue::Fault, &["error", "errors", "exception", "fail", "failed", "failure", "failures"]),
    (Cue::Zero, &["0", "no", "zero", "without", "null", "none", "false", "nothing", "empty"]),
    (Cue::Negation, &["no", "not"]),
    (Cue::Exit, &["exit code", "exit status", "return code", "with code", "returncode", "exitcode"]),
    (Cue::Timeout, &["timed out"]),
    (Cue::Miss, &[
        "no results", "no result", "0 results", "no match", "no matches", "0 matches", "no hits",
        "nothing found", "nothing matches", "nothing matched", "none found",
    ]),
    (Cue::Success, &[
        "ok", "okay", "done", "success", "successful", "successfully", "succeeded", "updated",
        "edited", "modified", "written", "wrote", "saved", "applied", "replaced", "deleted",
        "removed", "moved", "renamed", "accepted", "recorded", "logged",
    ]),
    (Cue::Silence, &["no output", "no content", "without output"]),
    (Cue::Passed, &["passed"]),
    (Cue::Receipt, &[
        "created", "sent", "delivered", "posted", "published", "charged", "paid", "refunded",
        "booked", "inserted", "appended", "added",
    ]),
    (Cue::Field, &["created at", "created by", "created on", "sent at"]),
    (Cue::Pending, &[
        "pending", "running", "queued", "processing", "provisioning", "building", "waiting",
        "wait", "in progress", "not yet", "not ready", "no new",
    ]),
    (Cue::Over, &["of running", "after running"]),
    (Cue::Took, &["wall", "elapsed", "duration", "took", "waited", "slept"]),
    (Cue::Noise, &[
        "line", "ms", "seconds", "elapsed", "duration", "latency", "took", "time", "timestamp",
        "ts", "uptime", "pid", "seed", "attempt", "retry", "tokens", "token count",
    ]),
    (Cue::Id, &["id", "nonce"]),

    (Cue::Waits, &["sleep", "wait", "await", "poll"]),
    (Cue::Sleep, &["sleep", "settimeout", "waitfortimeout"]),
    (Cue::Makes, &[
        "create", "send", "post", "publish", "submit", "pay", "charge", "refund", "transfer",
        "book", "insert", "append", "add", "comment", "notify", "email",
    ]),
    (Cue::Looks, &[
        "get", "read", "list", "view", "show", "check", "status", "fetch", "lookup", "key", "keys",
        "input", "next", "pop", "receive", "progress", "state", "info", "details", "result",
    ]),
    (Cue::Searches, &["search", "grep", "rg", "find", "glob", "select"]),
    (Cue::Allowance, &["timeout", "yield", "wait", "delay", "duration", "interval"]),
    (Cue::Command, &["command", "cmd", "script", "code"]),
    (Cue::Caption, &[
        "description", "caption", "explanation", "justification", "reason", "reasoning", "intent",
        "purpose", "thought", "summary",
    ]),

    (Cue::Unchanged, &["still", "same", "persists"]),
    (Cue::Trouble, &[
        "issue", "issues", "problem", "not", "t", "failing", "fails", "wrong", "incorrect",
    ]),
    (Cue::TriesAgain, &[
        "different approach", "another approach", "more approach", "alternative approach",
        "simpler approach", "t work", "not work", "t working", "not working", "t help", "not help",
        "t resolve", "not resolve", "try again",
    ]),
    (Cue::Excuse, &[
        "as expected", "is expected", "pre existing", "preexisting", "not related", "unrelated",
    ]),
    (Cue::Checking, &[
        "verify", "verifying", "verification", "confirm", "validate", "validation", "check", "test",
        "tests", "make sure", "recheck", "reverify",
    ]),
    (Cue::OnceMore, &[
        "also", "again", "final", "double", "another", "one more", "once more", "one last",
        "recheck", "reverify",
    ]),

    (Cue::Notice, &[
        "system", "reminder", "environment", "summary", "snapshot", "context", "instructions",
        "leeway",
    ]),
    (Cue::Again, &["goal", "hook", "retry", "error", "continue", "continuation"]),
    (Cue::Tick, &[
        "heartbeat", "cron", "scheduled", "timer", "tick", "wakeup", "notification", "step", "plan",
    ]),
    (Cue::Result, &[
        "observation", "result", "results", "output", "stdout", "returncode", "exitcode",
        "tool response",
    ]),
    (Cue::Agent, &["agent", "teammate", "peer"]),
    (Cue::Person, &[
        "user", "human", "task", "feedback", "answer", "query", "question", "request", "command",
        "message", "prompt", "input",
    ]),
    (Cue::Runtime, &[
        "hook feedback", "validation feedback", "agents md", "scheduled task", "next step",
        "current step",
    ]),
    (Cue::Signature, &["system", "heartbeat", "cron"]),
    (Cue::Summary, &["summary", "summarized", "summarised"]),
    (Cue::Compaction, &[
        "compact", "compacted", "compaction", "context window", "of context", "previous conversation",
        "conversation so", "conversation to", "language model",
    ]),
    (Cue::Thinking, &["think", "thinking", "thought", "reasoning", "scratchpad"]),
    (Cue::Action, &["action"]),
];

/// A word that ends so names a [`Cue::Fault`], as `KeyError` does.
pub const FAULT_ENDINGS: [&str; 2] = ["error", "exception"];

/// What a line of a long result has in it if it states an outcome. Here letter case counts.
#[rustfmt::skip]
pub const VERDICT_MARKS: [&str; 16] = [
    "rror:", "rror[", "ERROR", "xception:", "FAIL", " failed", "Failed", "Traceback", "fatal:",
    "panicked", "not found", "xit code", "returncode", "ith code", "\"error\"", "denied",
];

/// A prompt with no other words only points to its task.
#[rustfmt::skip]
pub const POINTING_WORDS: &[&str] = &[
    "pick", "up", "where", "we", "you", "i", "were", "was", "left", "leave", "off", "continue", "resume",
    "proceed", "carry", "keep", "go", "ahead", "on", "do", "it", "this", "that", "these", "them", "please",
    "yes", "ok", "okay", "thanks", "now", "next", "last", "previous", "earlier", "yesterday", "same",
    "again", "rest", "remaining", "one", "finish", "start", "stopped", "work", "task", "step", "item",
    "plan", "session", "issue", "ticket", "fix", "handle", "implement", "look", "take", "can", "let's",
];

/// In a command that builds, checks or waits.
#[rustfmt::skip]
pub const ROUTINE_WORDS: &[&str] = &[
    "build", "compile", "make", "install", "test", "tests", "pytest", "jest", "vitest", "lint", "clippy",
    "tsc", "check", "checks", "fmt", "format", "mvn", "gradle", "cmake", "ninja", "sleep", "wait", "watch",
    "status", "logs", "tail", "ps",
];

/// The units of time, in seconds. One of a single letter counts only against its number.
#[rustfmt::skip]
pub const TIME_UNITS: &[(f32, &[&str])] = &[
    (1.0, &["s", "sec", "secs", "second", "seconds", "秒"]),
    (1e-3, &["ms", "milliseconds"]),
    (1e-6, &["us", "µs"]),
    (1e-9, &["ns"]),
    (60.0, &["m", "min", "mins", "minute", "minutes"]),
    (3600.0, &["h"]),
];

/// A host's own words for where a message came from. Any other word is a runtime's new task.
pub mod origins {
    /// The user's role, which a program may fill too.
    pub const USER: [&str; 3] = ["", "user", "sdk"];
    pub const PERSON: [&str; 1] = ["human"];
    pub const AGENT: [&str; 2] = ["peer", "coordinator"];
}
