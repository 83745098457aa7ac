//! Where each review's message is in a chat, so that any console can bring it up to date.

use std::time::Duration;

use leeway_core::ledger::{Event, RunId};
use leeway_core::links::Post;
use leeway_core::reviews::Review;

use crate::shared::SharedLedger;
use crate::{Error, Supervisor, host};

/// How long after its last change retention spares one.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);

impl Supervisor {
    /// The message that shows `review`, if one was posted.
    #[doc(hidden)]
    pub fn post_of(&self, review: &Review) -> Result<Option<Post>, Error> {
        let (_, last) = SharedLedger::read_last(self.archive(), &ledger_of(review))?;
        Ok(if let Some(Event::Posted(post)) = last { Some(post) } else { None })
    }

    /// Notes that `post` shows `review`.
    #[doc(hidden)]
    pub fn note_post(&self, review: &Review, post: &Post) -> Result<(), Error> {
        let archive = self.archive();
        let (mut ledger, _) = SharedLedger::read_last(archive, &ledger_of(review))?;
        let keep_until = Some(host::now().after(KEPT_FOR));
        while !ledger.append(archive, Event::Posted(post.clone()), keep_until, |_| {})? {}
        Ok(())
    }
}

/// A run's id may be used again once it is deleted, so the time is part of the name.
fn ledger_of(review: &Review) -> RunId {
    SharedLedger::id_of("post", &[&review.id.to_string(), &review.opened_at.0.to_string()])
}
