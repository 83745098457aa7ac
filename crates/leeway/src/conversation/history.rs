//! A conversation's calls, each with what the framework has recorded of its result.

use leeway_core::effects::Call;

use super::notices;

/// The calls, results and messages of a whole conversation. Add them oldest first.
#[derive(Clone, Debug, Default)]
pub struct History {
    exchanges: Vec<Exchange>,
    messages: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Exchange {
    pub(super) call: Call,
    /// How its result opens.
    pub(super) result: Option<String>,
    /// Whether the conversation has gone on since.
    is_passed: bool,
}

impl History {
    /// Adds a call that the model made.
    pub fn call(&mut self, call: Call) {
        self.exchanges.push(Exchange { call, result: None, is_passed: false });
    }

    /// Adds the result of the latest call with this id.
    pub fn result(&mut self, call_id: &str, text: String) {
        let is_its = |it: &&mut Exchange| it.call.id.as_deref() == Some(call_id);
        if let Some(exchange) = self.exchanges.iter_mut().rfind(is_its) {
            exchange.result = Some(text);
        }
    }

    /// Adds a message in the user's role.
    pub fn message(&mut self, text: String) {
        let latest = self.exchanges.iter_mut().rev().take_while(|it| !it.is_passed);
        latest.for_each(|exchange| exchange.is_passed = true);
        self.messages.push(text);
    }

    pub(super) fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().map(String::as_str)
    }

    /// Whether the provider has given the id of `call` to another too.
    pub(super) fn reuses_id_of(&self, call: &Call) -> bool {
        self.exchanges.iter().filter(|it| it.call.id == call.id).count() > 1
    }
}

impl Exchange {
    /// Whether the framework has stopped at it, and makes it when it carries on.
    pub(super) fn is_next(&self) -> bool {
        self.result.is_none() && !self.is_passed
    }

    /// Whether the model has yet to learn how it ends.
    pub(super) fn is_unanswered(&self) -> bool {
        self.result.as_deref().is_none_or(notices::leaves_open)
    }
}
