//! Sends off a request's questions for the judge, and acts on the answers to earlier ones.

use std::sync::Arc;

use bytes::Bytes;
use leeway::loops::Alarm;
use leeway_core::judge::{Heeded, Question};
use leeway_formats::Places;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::ScreenedRequest;
use crate::{Gateway, STORE_PATIENCE};

impl Gateway {
    /// It never waits for the judge, and it waits for the store only in a conversation that has had a question.
    pub(super) async fn heed_judge(&self, exchange: &mut ScreenedRequest, body: &Bytes) {
        let Some(judge) = self.judge.as_ref().filter(|_| exchange.is_judged()) else { return };
        let (run, held) = (exchange.run.id(), exchange.held_messages());
        let conversation = exchange.screened.conversation();
        let Some(questioner) = conversation.questioner() else { return };
        for question in questioner.questions() {
            judge.ask_at_once(run.clone(), Question::clone(question));
        }
        let mut turn = exchange.guarding.as_mut().and_then(|it| it.turn.as_mut());
        if let Some(turn) = turn.as_mut().filter(|_| judge.holds_actions_at_once()) {
            turn.held_for_judge = Some(Arc::clone(&exchange.screened.after));
        }
        if !questioner.has_asked() {
            return;
        }
        let (dialect, from, body) =
            (exchange.screened.dialect, conversation.turn_began(), body.clone());
        // A stop is never sent on, so it can carry no note.
        let is_stopped = conversation.stopped().is_some();
        let heeded = move || {
            let place = Places::read(dialect, &body, held).next()?;
            Some(Heeded { from, place: (!is_stopped).then_some(place) })
        };
        let (reader, id) = (Arc::clone(judge), run.clone());
        exchange.opinions =
            match timeout(STORE_PATIENCE, spawn_blocking(move || reader.heed(&id, heeded))).await {
                Ok(Ok(opinions)) => Some(opinions),
                _ => Some(judge.last_known_at_once(&run)),
            };
        let Some(opinions) = &exchange.opinions else { return };
        exchange.screened.alarms.retain(|alarm| !opinions.lifts(alarm));
        exchange.screened.leave_out_notes(|alarm| opinions.withholds_note_of(alarm));
        if let Some(turn) = turn {
            turn.opinions = Some(Arc::clone(opinions));
        }
    }
}

impl ScreenedRequest {
    /// A title or a summary is no turn of the agent's, and a subagent with no name shares its session's run.
    pub(super) fn is_judged(&self) -> bool {
        let is_a_side_request = self.screened.fields.is_probe || self.sender.is_aside;
        !is_a_side_request && (!self.sender.is_a_subagent || self.run != self.session)
    }

    pub(super) fn is_lifted(&self, alarm: &Alarm) -> bool {
        self.opinions.as_ref().is_some_and(|it| it.lifts(alarm))
    }
}
