//! Telling from a tool's error that its request may still be at work somewhere else.
//!
//! A client that has timed out, or lost its connection, has stopped. The service behind it has not,
//! so looking there and finding nothing proves nothing yet.

use crate::ledger::Outcome;

/// As the common clients name and word it, without spaces, punctuation or letter case. A sign can
/// only have a person asked, so a false one costs a question and never a repeat.
const SIGNS: [&str; 22] = [
    "timeout",
    "timedout",
    "deadline",
    "tooktoolong",
    "cancel",
    "abort",
    "badgateway",
    "brokenpipe",
    "connectionclosed",
    "connectionlost",
    "connectionreseterror",
    "disconnected",
    "econnreset",
    "hangup",
    "incompletemessage",
    "incompleteread",
    "othersideclosed",
    "protocolerror",
    "readerror",
    "resetbypeer",
    "unexpectedendoffile",
    "unexpectedeof",
];

/// Signs that count only as whole words, such as the statuses of a proxy that has lost touch.
const CODES: [&str; 5] = ["408", "502", "504", "524", "epipe"];

/// How much of an error's text is read.
const READ_CHARS: usize = 4096;

/// Whether an error shows that its request may still be at work.
#[doc(hidden)]
pub fn may_be_in_flight(error: &str) -> bool {
    let error: String = error.chars().take(READ_CHARS).collect::<String>().to_ascii_lowercase();
    let words: Vec<_> = error.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let joined = words.concat();
    words.iter().any(|word| CODES.contains(word)) || SIGNS.iter().any(|it| joined.contains(it))
}

impl Outcome {
    /// The same outcome, with its error put in other words.
    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Done(_) => self,
            Self::NotApplied(why) => Self::NotApplied(reword(&why)),
            Self::Failed(why) => Self::Failed(reword(&why)).keeping_signs_of(&why),
            Self::CutOff(why) => Self::CutOff(reword(&why)),
            Self::Abandoned(why) => Self::Abandoned(reword(&why)),
        }
    }

    /// A failure whose text was masked, which must still show it if the `original` left a request in flight.
    pub(crate) fn keeping_signs_of(self, original: &str) -> Self {
        self.caused_by(may_be_in_flight(original).then(|| "a timeout or the like".to_owned()))
    }

    /// A failure, with the first of its `causes` that shows a request left in flight, if only they do.
    #[doc(hidden)]
    #[must_use]
    pub fn caused_by(self, causes: impl IntoIterator<Item = String>) -> Self {
        let Self::Failed(why) = &self else { return self };
        let cause = causes.into_iter().find(|cause| may_be_in_flight(cause));
        cause.filter(|_| !may_be_in_flight(why)).map_or(self.clone(), |cause| {
            let why: String = why.chars().take(READ_CHARS / 2).collect();
            Self::Failed(format!("{why} (caused by {cause})"))
        })
    }
}
