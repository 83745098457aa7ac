//! One request that is sent again and again, because every reply to it is empty.
//!
//! Only a request that set out after the latest empty reply came back is a resend. So samples that
//! are taken in parallel count once, however many of them are empty.

use std::time::Duration;

use crate::loops::{Alarm, Kind, Level, Settings};

/// After a stop, the request is let through again once this has passed since its last reply.
const PAUSE: Duration = Duration::from_secs(60);
/// A request that comes this long after its last reply starts afresh.
const MEMORY: Duration = Duration::from_secs(180);
const ADVICE: &str = "Change the request, its model or its limit on tokens, or wait a minute.";

/// What has come of one request. Times are from any fixed origin.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resends {
    /// Empty replies in a row, each to a resend.
    empty: usize,
    /// Whether it has had a real answer, which shows that the empty ones are chance.
    was_answered: bool,
    replied_at: Duration,
}

/// A request that is on its way.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    empty_before: usize,
}

impl Resends {
    /// The request comes, with `message` as its last. A stop means that it is not to be sent on.
    pub fn send(
        &mut self,
        now: Duration,
        message: usize,
        settings: &Settings,
    ) -> (Sent, Option<Alarm>) {
        let since = now.saturating_sub(self.replied_at);
        if since >= MEMORY {
            *self = Self::default();
        }
        let alarm = self.level(settings).filter(|&level| level < Level::Stop || since < PAUSE);
        let alarm = alarm.map(|level| {
            let why = format!("The same request got {} empty replies in a row.", self.empty);
            Alarm::new(message, Kind::EmptyReplies, level, why, ADVICE.into())
        });
        (Sent { empty_before: self.empty }, alarm)
    }

    /// A reply has ended well. It is empty if it has neither text nor a call.
    pub fn replied(&mut self, sent: Sent, is_empty: bool, now: Duration) {
        self.replied_at = now;
        if !is_empty {
            self.empty = 0;
            self.was_answered = true;
        } else if sent.empty_before == self.empty {
            self.empty += 1;
        }
    }

    /// The level of the alarm that is due, if one is. The steps are those of one failing call.
    fn level(&self, settings: &Settings) -> Option<Level> {
        let allowed = settings.laps + 2 + if self.was_answered { settings.patience } else { 0 };
        let past = self.empty.checked_sub(allowed)?;
        let level = level_after(past, settings);
        let is_due = past % settings.grace == 0 || level == Level::Stop;
        (is_due && settings.watches(Kind::EmptyReplies)).then_some(level)
    }
}

/// The level of a loop that has gone round `laps` more times since its first alarm.
pub(crate) fn level_after(laps: usize, settings: &Settings) -> Level {
    let levels = [Level::Nudge, Level::Block, Level::Stop].into_iter();
    let level = levels.filter(|&level| level >= settings.first_level).nth(laps / settings.grace);
    level.unwrap_or(Level::Stop).min(settings.highest_level)
}
