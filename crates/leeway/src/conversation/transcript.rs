//! What came before a reply in a framework's conversation, with who said each thing.

use leeway_core::judge::Voice;
use leeway_core::loops::Speaker;
use leeway_core::speakers::{self, Speakers};

use super::notices;

/// The messages of a conversation. Add them oldest first, and leave out the system's.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// It leaves out what sets the agent no task: notices, summaries and other agents' posts.
    said: Vec<Said>,
    speakers: Speakers,
    attachments: usize,
}

#[derive(Clone, Debug)]
enum Said {
    Person(String),
    Task(String),
    Answer(String),
    Calls,
    /// The id of the call that it answers.
    Result(String),
}

impl Transcript {
    /// Adds a message in the user's role. Its words and its place tell who wrote it.
    pub fn user(&mut self, text: &str) {
        self.user_with(text, 0, None, Speaker::Unknown);
    }

    /// The same, with what the framework knows of it: how many pictures and files it has, its name,
    /// and its author, or else [`Speaker::Unknown`].
    pub fn user_with(&mut self, text: &str, files: usize, name: Option<&str>, author: Speaker) {
        let claimed = if author == Speaker::Unknown { self.speakers.named(name) } else { author };
        // Pictures are too large to send with every call, so each is taken for a new one.
        self.attachments += files;
        let attachment = format!("\n{}", speakers::attachment(&self.attachments.to_le_bytes()));
        match self.speakers.who(claimed, &(text.to_owned() + &attachment.repeat(files))) {
            Speaker::Person => self.said.push(Said::Person(text.into())),
            Speaker::Task => self.said.push(Said::Task(text.into())),
            _ => {}
        }
    }

    /// Adds a reply of the model.
    pub fn model(&mut self, text: &str, has_calls: bool) {
        self.speakers.reply(text, has_calls);
        self.said.push(if has_calls { Said::Calls } else { Said::Answer(text.into()) });
    }

    /// Adds the result of a call.
    pub fn tool(&mut self, call_id: impl Into<String>) {
        self.speakers.result();
        self.said.push(Said::Result(call_id.into()));
    }

    /// The same, with how the result opens. Words that only stand in for one are no result, so
    /// an agent that has them can still be given the real one.
    #[doc(hidden)]
    pub fn tool_with(&mut self, call_id: String, text: &str) {
        if notices::stands_in(text) { self.speakers.result() } else { self.tool(call_id) }
    }

    pub(crate) fn len(&self) -> usize {
        self.said.len()
    }

    /// What a person last said, or else the latest task.
    pub(super) fn request(&self) -> Option<&str> {
        let mut tasks = self.said.iter().rev().filter_map(|said| match said {
            Said::Task(text) => Some(text.as_str()),
            _ => None,
        });
        self.words_of_people().next().or_else(|| tasks.next())
    }

    /// The ids of the calls that have results.
    pub(super) fn results(&self) -> impl Iterator<Item = &str> {
        self.said.iter().filter_map(|said| match said {
            Said::Result(id) => Some(id.as_str()),
            _ => None,
        })
    }

    /// Whether a person or the runtime has asked for something since the latest reply or result.
    pub(super) fn ends_in_a_request(&self) -> bool {
        self.last_requests().next().is_some()
    }

    /// An application that starts again after a crash sends the same words into an exchange that
    /// never ended. They are no leave to repeat what was done.
    pub(crate) fn ends_in_new_instructions(&self) -> bool {
        let mut words = self.words_of_people();
        self.last_requests().any(|said| matches!(said, Said::Person(_)))
            && match self.said.iter().rfind(|said| !said.is_request()) {
                None => false,
                Some(Said::Answer(_)) => true,
                Some(_) => words.next() != words.next(),
            }
    }

    pub(super) fn ends_in_a_new_task(&self) -> bool {
        self.last_requests().any(|said| matches!(said, Said::Task(_)))
    }

    /// What was said since the latest call or result, oldest first, without the first `heard` messages.
    /// The last requests count in any case, since a transcript may have been trimmed.
    pub(super) fn words_after(&self, heard: usize) -> impl Iterator<Item = (Voice, &str)> {
        let new = self.len().saturating_sub(heard).max(self.last_requests().count());
        let words = self.said.iter().rev().take(new).map_while(|said| match said {
            Said::Person(text) => Some((Voice::Person, text.as_str())),
            Said::Task(text) => Some((Voice::Task, text.as_str())),
            Said::Answer(text) => Some((Voice::Agent, text.as_str())),
            Said::Calls | Said::Result(_) => None,
        });
        Vec::from_iter(words).into_iter().rev()
    }

    fn last_requests(&self) -> impl Iterator<Item = &Said> {
        self.said.iter().rev().take_while(|said| said.is_request())
    }

    /// Newest first.
    fn words_of_people(&self) -> impl Iterator<Item = &str> {
        self.said.iter().rev().filter_map(|said| match said {
            Said::Person(text) => Some(text.as_str()),
            _ => None,
        })
    }
}

impl Said {
    fn is_request(&self) -> bool {
        matches!(self, Self::Person(_) | Self::Task(_))
    }
}
