//! Follows a run by its transcript, and keeps the questions of its latest turn.

use std::sync::Arc;

use super::{Lookout, Question, Voice, Weight};
use crate::loops::{Alarm, Event};
use crate::privacy::Values;
use crate::speakers::{MessageKind, is_summary, without_notices};

/// Its questions depend on the transcript alone, so every replica and every scan has the same.
#[derive(Clone, Debug)]
pub struct Questioner {
    lookout: Lookout,
    questions: Vec<Arc<Question>>,
    has_asked: bool,
}

impl Questioner {
    pub(crate) fn new(lookout: Lookout) -> Self {
        Self { lookout, questions: Vec::new(), has_asked: false }
    }

    /// Those since the model's latest reply began.
    pub fn questions(&self) -> &[Arc<Question>] {
        &self.questions
    }

    /// Whether there has been any question.
    pub fn has_asked(&self) -> bool {
        self.has_asked
    }

    /// The last question about a transcript that ends here.
    pub fn at_the_end(&self) -> Option<Question> {
        let mut lookout = self.lookout.clone();
        lookout.end();
        lookout.question(&Values::default())
    }

    /// The question that is due if the next reply, at `position`, has this text and no call.
    pub fn after_answer(&self, position: usize, text: &str) -> Option<Question> {
        let mut ahead = self.clone();
        ahead.observe(position, Event::Reply);
        ahead.lookout.think(text);
        ahead.lookout.end_reply();
        ahead.lookout.question(&Values::default())
    }

    /// The question about a call in the next reply, at `position`, if that is an action.
    pub fn before_action(&self, position: usize, tool: &str, arguments: &str) -> Option<Question> {
        let mut ahead =
            (self.lookout.weigh(tool, arguments, None) == Weight::Acts).then(|| self.clone())?;
        ahead.observe(position, Event::Reply);
        ahead.lookout.question_before(tool, arguments, &Values::default())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.lookout.bytes() + self.questions.iter().map(|it| it.bytes()).sum::<usize>()
    }

    /// Takes any event but an input, whose speaker must be known first.
    pub(crate) fn observe(&mut self, position: usize, event: Event<'_>) {
        match event {
            Event::Reply => {
                self.questions.clear();
                self.end_reply();
                self.lookout.move_to(position);
                self.lookout.begin_turn();
            }
            Event::Thought(text) => self.lookout.think(text),
            Event::Call { id, tool, arguments } => self.lookout.call(id, tool, arguments, None),
            Event::Result { id, text, failed } => {
                self.lookout.move_to(position);
                self.lookout.result(id, text, failed);
            }
            Event::Input { .. } | Event::Clock(_) => {}
        }
    }

    pub(crate) fn hear(&mut self, position: usize, kind: MessageKind, text: &str) {
        let own = without_notices(text);
        let (voice, text) = match kind {
            MessageKind::Tool => return,
            MessageKind::Notice if is_summary(if own.is_empty() { text } else { own }) => {
                self.lookout.compact();
                (Voice::Summary, text)
            }
            MessageKind::Notice if self.lookout.has_had_a_reply() => return,
            MessageKind::Notice => (Voice::Rules, text),
            MessageKind::Person if !self.lookout.has_had_a_reply() => {
                // A coding agent puts a project's instructions beside the first prompt.
                self.lookout.hear(&self.lookout.words(Voice::Rules, &text.replacen(own, "", 1)));
                (Voice::Person, own)
            }
            MessageKind::Person | MessageKind::Stock => (Voice::Person, own),
            MessageKind::Task | MessageKind::Again | MessageKind::Labelled => (Voice::Task, text),
            MessageKind::Agent => (Voice::Peer, text),
        };
        self.end_reply();
        self.lookout.move_to(position);
        self.lookout.hear(&self.lookout.words(voice, text));
    }

    /// Takes the alarm that the latest event has raised, and makes the question that is due.
    pub(crate) fn ask(&mut self, alarm: Option<&Alarm>) {
        alarm.inspect(|alarm| self.lookout.note_alarm(alarm));
        if let Some(question) = self.lookout.question(&Values::default()) {
            self.lookout.note_asked(&question.asked);
            self.questions.push(question.into());
            self.has_asked = true;
        }
    }

    fn end_reply(&mut self) {
        self.lookout.end_reply();
        self.ask(None);
    }
}
