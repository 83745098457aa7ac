//! Whether a provider's stream came to its end, or merely stopped.

use std::io;

use serde_json::Value;

use super::Framing;
use crate::Dialect;

/// The largest event that is read. The reply's watcher may be holding the same one.
const HELD_BYTES: usize = 1 << 20;

/// Follows a stream of events, however long, to tell whether it is whole.
pub struct StreamEnding {
    dialect: &'static Dialect,
    events: Box<dyn Framing>,
    progress: StreamProgress,
}

/// How far a stream has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct StreamProgress {
    /// Whether the provider has said that the reply is over, or has failed.
    is_over: bool,
    /// Whether any event had the API's shape. `None` before the first.
    is_known: Option<bool>,
    /// Whether the latest event was too large to read.
    has_skipped: bool,
    /// A bit for each of the alternative replies that the stream carries.
    begun: u128,
    finished: u128,
    /// The number of the next event, if the API numbers them.
    pub next_number: u64,
}

impl StreamProgress {
    pub fn event(&mut self, is_known: bool, ends: bool) {
        self.is_over |= ends;
        self.is_known = self.is_known.max(Some(is_known));
        self.has_skipped = false;
    }

    pub fn choice(&mut self, index: u32, is_finished: bool) {
        let bit = 1_u128.rotate_left(index);
        self.begun |= bit;
        if is_finished {
            self.finished |= bit;
        }
    }
}

impl StreamEnding {
    /// For a stream that has not begun.
    pub fn new(dialect: &'static Dialect) -> Self {
        Self { dialect, events: (dialect.framing)(), progress: StreamProgress::default() }
    }

    /// Whether the stream may end here. One that cannot be understood gets the benefit of the doubt.
    pub fn is_whole(&self) -> bool {
        let mut progress = self.progress;
        if !self.events.is_between_events() {
            if let Some(data) = self.events.unclosed_event() {
                (self.dialect.read_progress)(&data, &mut progress);
            }
            return progress.is_over;
        }
        let StreamProgress { is_over, is_known, has_skipped, begun, finished, .. } = progress;
        is_over || (begun != 0 && begun == finished) || has_skipped || is_known == Some(false)
    }

    /// The event that tells the client of `error`, a [`Dialect::error_body`], if the stream is at a
    /// point where one can be sent.
    pub fn error_event(&self, error: Value) -> Option<Vec<u8>> {
        self.events.is_between_events().then(|| (self.dialect.error_event)(error, &self.progress))
    }
}

/// It takes the stream by being written to, as a decompressor does.
impl io::Write for StreamEnding {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let mut rest = chunk;
        while let Some(data) = self.events.next(&mut rest) {
            (self.dialect.read_progress)(&data, &mut self.progress);
        }
        if self.events.held() > HELD_BYTES {
            self.events.forget();
            self.progress.has_skipped = true;
        }
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
