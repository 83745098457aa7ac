//! Reads a reply on a screened route as it passes: whether it is whole, and what it tells.

use std::io::{self, Write};

use bytes::Bytes;
use hyper::header::{self, HeaderMap};
use leeway_formats::{Cut, Dialect, MAX_HELD_BYTES, ProviderReply, ReplyWatcher, StreamEnding};
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::decoding::Decoding;
use crate::error::GatewayError;

pub(crate) struct Reading {
    readers: Decoding<Readers>,
    /// Whether its compression is unknown or damaged, which the client will find for itself.
    has_given_up: bool,
}

struct Readers {
    /// Set if the reply is a stream.
    ending: Option<StreamEnding>,
    watcher: Option<WatchedReply>,
    cut: Option<Cut>,
    /// Set if the reply is to be passed on without its compression.
    plain: Option<Vec<u8>>,
}

/// Watches a reply, and reports once how it ended, even if the client hangs up.
pub(crate) struct WatchedReply {
    watch: ReplyWatcher,
    report: Option<OnEnd>,
    filing: Option<Filing>,
}

/// Stores what the client's next request may depend on, on any replica.
pub(crate) type Filing = JoinHandle<()>;
type OnEnd = Box<dyn FnOnce(ProviderReply, Option<&Cut>) -> Option<Filing> + Send + Sync>;

/// `is_asked_for` decides for a reply that does not say, as those of ChatGPT's backend may not.
pub(crate) fn is_stream(dialect: &Dialect, headers: &HeaderMap, is_asked_for: bool) -> bool {
    let Some(media_type) = headers.get(header::CONTENT_TYPE) else { return is_asked_for };
    let name = dialect.stream_type.as_bytes();
    media_type.as_bytes().get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
}

impl Reading {
    pub fn new(
        headers: &HeaderMap,
        ending: Option<StreamEnding>,
        watcher: Option<WatchedReply>,
        decompresses: bool,
    ) -> Self {
        let readers = Readers { ending, watcher, cut: None, plain: decompresses.then(Vec::new) };
        Self { readers: Decoding::new(headers, readers), has_given_up: false }
    }

    /// Gives the bytes to pass on, and whether the reply is cut there.
    ///
    /// The report is made before the bytes that end the reply go out, since the client's next
    /// request may depend on it.
    pub fn push(&mut self, chunk: Bytes, is_last: bool) -> Result<(Bytes, bool), GatewayError> {
        self.has_given_up = self.has_given_up || self.readers.push(&chunk).is_err();
        let Readers { watcher, cut, plain, .. } = self.readers.reader();
        if let Some(watcher) =
            watcher.as_mut().filter(|it| is_last || cut.is_some() || it.watch.is_finished())
        {
            watcher.report(cut.as_ref());
        }
        match (cut.take(), plain) {
            (Some(cut), _) => Ok(([&chunk[..cut.keep], &cut.ending[..]].concat().into(), true)),
            (None, None) => Ok((chunk, false)),
            (None, Some(_)) if self.has_given_up => {
                Err(GatewayError::Unguardable("its compression cannot be undone".into()))
            }
            (None, Some(plain)) => Ok((std::mem::take(plain).into(), false)),
        }
    }

    /// Makes the report, if that is still to be made.
    pub fn end(&mut self) {
        self.readers.reader().watcher.iter_mut().for_each(|watcher| watcher.report(None));
    }

    pub fn take_filing(&mut self) -> Option<Filing> {
        self.readers.reader().watcher.as_mut()?.filing.take()
    }

    pub fn is_whole(&mut self) -> bool {
        self.has_given_up
            || self.readers.reader().ending.as_ref().is_none_or(StreamEnding::is_whole)
    }

    /// Nothing can be added to a stream that stays compressed.
    pub fn error_event(&mut self, error: Value) -> Option<Vec<u8>> {
        let is_plain = matches!(self.readers, Decoding::Plain(_));
        let Readers { ending, plain, .. } = self.readers.reader();
        ending.as_ref().filter(|_| is_plain || plain.is_some())?.error_event(error)
    }
}

impl Write for Readers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.ending.as_mut().map_or(Ok(()), |ending| ending.write_all(bytes))?;
        if let Some(watcher) = &mut self.watcher {
            self.cut = watcher.watch.push(bytes);
        }
        match &mut self.plain {
            Some(plain) if plain.len() > MAX_HELD_BYTES => {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            Some(plain) => plain.extend_from_slice(bytes),
            None => {}
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl WatchedReply {
    /// Only a reply that is not compressed can be cut, so for any other `watch` must have no chant.
    pub fn new(
        watch: ReplyWatcher,
        report: impl FnOnce(ProviderReply, Option<&Cut>) -> Option<Filing> + Send + Sync + 'static,
    ) -> Self {
        Self { watch, report: Some(Box::new(report)), filing: None }
    }

    fn report(&mut self, cut: Option<&Cut>) {
        if let Some(report) = self.report.take() {
            self.filing = report(self.watch.reply(), cut);
        }
    }
}

impl Drop for WatchedReply {
    fn drop(&mut self) {
        self.report(None);
    }
}
