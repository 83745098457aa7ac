//! What came before a reply in a framework's conversation, with who said each thing.

use leeway::loops::Speaker;
use leeway_core::speakers::{self, Speakers};
use serde::Deserialize;

use crate::values::Text;

/// It leaves out what sets the agent no task: notices, summaries and other agents' posts.
#[derive(Deserialize)]
#[serde(from = "Vec<Message>")]
pub(crate) struct Transcript(Vec<Said>);

enum Said {
    Person(String),
    Task(String),
    Reply {
        has_calls: bool,
    },
    /// The id of the call that it answers.
    Result(String),
}

/// A message as an adapter sends it.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Input(Input),
    Reply { text: Text, has_calls: bool },
    Result(Text),
}

/// A message in the user's role, with what the framework knows of it.
#[derive(Deserialize)]
struct Input {
    text: Text,
    /// How many pictures and files it has.
    attachments: usize,
    name: Option<Text>,
    /// Who wrote it, if the framework says so.
    author: Option<Author>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Author {
    Runtime,
    Tool,
}

impl From<Vec<Message>> for Transcript {
    fn from(messages: Vec<Message>) -> Self {
        let mut speakers = Speakers::default();
        let said = messages.into_iter().enumerate().filter_map(|(place, message)| match message {
            Message::Input(input) => input.attribute(place, &mut speakers),
            Message::Reply { text, has_calls } => {
                speakers.reply(&text.0, has_calls);
                Some(Said::Reply { has_calls })
            }
            Message::Result(id) => {
                speakers.result();
                Some(Said::Result(id.0))
            }
        });
        Self(said.collect())
    }
}

impl Input {
    fn attribute(self, place: usize, speakers: &mut Speakers) -> Option<Said> {
        let claimed = match self.author {
            Some(Author::Runtime) => Speaker::Runtime,
            Some(Author::Tool) => Speaker::Tool,
            None => speakers.named(self.name.as_ref().map(|name| name.0.as_str())),
        };
        // Pictures are too large to send with every call, so each is taken for a new one.
        let attachment = format!("\n{}", speakers::attachment(&place.to_le_bytes()));
        let whole = self.text.0.clone() + &attachment.repeat(self.attachments);
        match speakers.who(claimed, &whole) {
            Speaker::Person => Some(Said::Person(self.text.0)),
            Speaker::Task => Some(Said::Task(self.text.0)),
            _ => None,
        }
    }
}

impl Transcript {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// What a person last said, or else the latest task.
    pub(crate) fn request(&self) -> Option<&str> {
        let mut tasks = self.0.iter().rev().filter_map(|said| match said {
            Said::Task(text) => Some(text.as_str()),
            _ => None,
        });
        self.words_of_people().next().or_else(|| tasks.next())
    }

    /// The ids of the calls that have results.
    pub(crate) fn results(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|said| match said {
            Said::Result(id) => Some(id.as_str()),
            _ => None,
        })
    }

    /// Whether a person or the runtime has asked for something since the latest reply or result.
    pub(crate) fn ends_in_a_request(&self) -> bool {
        !self.split().1.is_empty()
    }

    /// An application that starts again after a crash sends the same words into an exchange that
    /// never ended. They are no leave to repeat what was done.
    pub(crate) fn ends_in_new_instructions(&self) -> bool {
        let (before, requests) = self.split();
        let mut words = self.words_of_people();
        requests.iter().any(|said| matches!(said, Said::Person(_)))
            && match before {
                None => false,
                Some(Said::Reply { has_calls: false }) => true,
                Some(_) => words.next() != words.next(),
            }
    }

    pub(crate) fn ends_in_a_new_task(&self) -> bool {
        self.split().1.iter().any(|said| matches!(said, Said::Task(_)))
    }

    /// The latest reply or result, and the requests after it.
    fn split(&self) -> (Option<&Said>, &[Said]) {
        let is_request = |said: &Said| matches!(said, Said::Person(_) | Said::Task(_));
        match self.0.iter().rposition(|said| !is_request(said)) {
            Some(place) => (self.0.get(place), &self.0[place + 1..]),
            None => (None, &self.0),
        }
    }

    /// Newest first.
    fn words_of_people(&self) -> impl Iterator<Item = &str> {
        self.0.iter().rev().filter_map(|said| match said {
            Said::Person(text) => Some(text.as_str()),
            _ => None,
        })
    }
}
