//! Takes a file's records in order, and hands each to the reader of its format.

use std::ops::RangeInclusive;

use leeway_core::loops::Detector;
use rayon::prelude::*;
use serde::de::IgnoredAny;

use super::node::{Lines, Node};
use super::replay::replay;
use super::run::LogRun;
use super::{Log, LogFormat, Reader, format_of};
use crate::json::Cursor;
use crate::json::Object;
use crate::scan::scan_keeping;
use crate::{ReadError, Scanned};

/// Scans one file of transcripts, logs or traces, a JSON value at a time.
///
/// ```
/// use leeway_core::loops::Detector;
/// use leeway_formats::{Found, Scanner};
///
/// let detector = Detector::default();
/// let mut scanner = Scanner::new(&detector);
/// let mut found = scanner.read(br#"{"sessionId": "s1", "projectHash": "p"}"#, 1);
/// found.extend(scanner.read(br#"{"id": "m1", "type": "gemini", "content": "Hello."}"#, 2));
/// found.extend(scanner.finish());
/// assert!(matches!(&found[..], [Found::Run(run)] if run.format == "gemini"));
/// ```
pub struct Scanner<'a> {
    detector: &'a Detector,
    keeps_calls: bool,
    keeps_calls_of_logs: bool,
    found: Vec<Found>,
    log: Option<(&'static str, Box<dyn Log>)>,
    /// How the latest record opened, if it was a transcript. The next that opens so is taken for
    /// one too, which saves a pass over each line of a large file.
    transcript_opening: Option<Vec<u8>>,
    /// Records of no known format, which may yet turn out to be the start of a log.
    unknown: Option<RangeInclusive<usize>>,
    /// A log's cut-off line. It is no fault if it is the last, and still being written.
    torn: Option<Found>,
    is_recognised: bool,
}

/// What a [`Scanner`] comes upon.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all that is found is a run")]
pub enum Found {
    /// A run that has ended.
    Run(Scanned),
    /// A record that could not be read.
    Unreadable {
        /// Where the fault is, from 1.
        line: usize,
        /// What it is.
        error: ReadError,
    },
    /// The lines of records that are neither transcripts nor part of a log, among others that are.
    Unknown(RangeInclusive<usize>),
    /// The file is JSON, but none of it is a transcript or a log.
    Unrelated,
}

impl<'a> Scanner<'a> {
    /// Each run is judged by a clone of `detector`.
    pub fn new(detector: &'a Detector) -> Self {
        Self {
            detector,
            keeps_calls: false,
            keeps_calls_of_logs: false,
            found: Vec::new(),
            log: None,
            transcript_opening: None,
            unknown: None,
            torn: None,
            is_recognised: false,
        }
    }

    /// Has each run that it finds keep its calls.
    #[must_use]
    pub fn keeping_calls(self) -> Self {
        Self { keeps_calls: true, ..self.keeping_calls_of_logs() }
    }

    /// The same, but not for plain transcripts.
    #[must_use]
    pub fn keeping_calls_of_logs(self) -> Self {
        Self { keeps_calls_of_logs: true, ..self }
    }

    /// Takes the next JSON value, which begins on `line`.
    pub fn read(&mut self, record: &[u8], line: usize) -> Vec<Found> {
        self.found.extend(self.torn.take());
        let record = record.trim_ascii_end();
        self.try_record(record, &Lines::new(record, line));
        std::mem::take(&mut self.found)
    }

    /// Takes several values, each with its line, and gives what [`read`](Self::read) would for each.
    /// Transcripts are independent of each other, so they are scanned on all cores.
    pub fn read_all(&mut self, records: &[(&[u8], usize)]) -> Vec<Vec<Found>> {
        let expected = self.transcript_opening.clone();
        let detector = self.detector;
        let keeps_calls = self.keeps_calls;
        let scan = |&(record, line): &(&[u8], usize)| {
            expected.as_ref().filter(|&expected| expected == opening(record))?;
            scan_keeping(record.trim_ascii_end(), detector, keeps_calls)
                .ok()
                .map(|run| run.at_line(line))
        };
        let ahead: Vec<_> = records.par_iter().with_max_len(1).map(scan).collect();
        let take = |(&(record, line), ahead): (&(&[u8], usize), Option<Scanned>)| match ahead {
            Some(run) if self.transcript_opening == expected => vec![Found::Run(run)],
            _ => self.read(record, line),
        };
        records.iter().zip(ahead).map(take).collect()
    }

    /// Ends the file.
    pub fn finish(mut self) -> Vec<Found> {
        if self.is_recognised {
            self.end_log();
        } else if self.unknown.is_some() {
            self.found.push(Found::Unrelated);
        }
        self.found
    }

    fn try_record(&mut self, record: &[u8], lines: &Lines<'_>) {
        let Err(error) = self.record(record, lines) else { return };
        let line = match error {
            ReadError::Encoding(at) => lines.at(at),
            ReadError::Syntax { at, .. } => lines.at(at.min(record.len()).saturating_sub(1)),
            _ => lines.first,
        };
        let is_cut_off = || serde_json::from_slice::<IgnoredAny>(record).is_err_and(|e| e.is_eof());
        match self.log.is_some() && lines.at(record.len()) == lines.first && is_cut_off() {
            true => self.torn = Some(Found::Unreadable { line, error }),
            false => self.found.push(Found::Unreadable { line, error }),
        }
    }

    fn record(&mut self, record: &[u8], lines: &Lines<'_>) -> Result<(), ReadError> {
        let opening = opening(record);
        if self.transcript_opening.take().is_some_and(|latest| latest == opening)
            && self.transcript(record, lines).is_ok()
        {
            self.transcript_opening = Some(opening.into());
            return Ok(());
        }
        let (object, list) = match parse(record) {
            // A transcript's nesting is counted from each message, as it is in the gateway.
            Err(ReadError::TooDeep) if self.log.is_none() => {
                return self.transcript(record, lines).map_err(|_| ReadError::TooDeep);
            }
            parsed => parsed?,
        };
        if let Some(format) = format_of(&object) {
            self.known(format, &object, lines);
        } else if let Some(format) = list.first().and_then(|first| format_of(&first.object()))
            && !is_gemini_prompt_history(&list)
        {
            self.list(format, &list, lines);
        } else if is_request(&object) || list.iter().any(|entry| is_message(&entry.object())) {
            self.transcript(record, lines)?;
            self.transcript_opening = Some(opening.into());
        } else if list.first().is_some_and(|first| is_request(&first.object())) {
            for run in list {
                self.try_record(run.json().as_bytes(), &lines.within(run));
            }
        } else if self.log.is_some() {
            self.continue_log(&object, lines);
        } else {
            let first = self.unknown.take().map_or(lines.first, |earlier| *earlier.start());
            self.unknown = Some(first..=lines.first);
        }
        Ok(())
    }

    fn transcript(&mut self, record: &[u8], lines: &Lines<'_>) -> Result<(), ReadError> {
        self.end_log();
        let run = scan_keeping(record, self.detector, self.keeps_calls)?;
        self.found.push(Found::Run(run.at_line(lines.first)));
        Ok(())
    }

    /// Reads a log's records that were gathered into one list.
    fn list(&mut self, format: LogFormat, list: &[Node<'_>], lines: &Lines<'_>) {
        self.end_log();
        let earlier = self.found.len();
        for &record in list {
            self.known(format, &record.object(), &lines.within(record));
        }
        self.end_log();
        self.begin_at(earlier, lines);
    }

    fn known(&mut self, (format, reader): LogFormat, record: &Object<'_>, lines: &Lines<'_>) {
        match reader {
            Reader::Document(read) => {
                self.end_log();
                let earlier = self.found.len();
                self.scan(format, read(record, lines));
                self.begin_at(earlier, lines);
            }
            Reader::Log(open) => {
                if self.log.as_ref().is_none_or(|(name, _)| *name != format) {
                    self.unknown = None;
                    self.end_log();
                    self.log = Some((format, open()));
                }
                self.continue_log(record, lines);
            }
        }
    }

    /// The first run in a record, which is what was found after `earlier`, begins with the record.
    fn begin_at(&mut self, earlier: usize, lines: &Lines<'_>) {
        if let Some(Found::Run(first)) = self.found.get_mut(earlier) {
            first.line = lines.first;
        }
    }

    fn continue_log(&mut self, record: &Object<'_>, lines: &Lines<'_>) {
        let Some((format, log)) = &mut self.log else { return };
        let format = *format;
        let mut ended = Vec::new();
        log.read(record, lines, &mut ended);
        self.scan(format, ended);
    }

    /// Settles all that came before a record that is recognised.
    fn end_log(&mut self) {
        self.is_recognised = true;
        self.found.extend(self.unknown.take().map(Found::Unknown));
        if let Some((format, mut log)) = self.log.take() {
            let mut ended = Vec::new();
            log.finish(&mut ended);
            self.scan(format, ended);
        }
    }

    fn scan(&mut self, format: &'static str, runs: Vec<LogRun>) {
        let scan = |run| replay(&run, format, self.detector.clone(), self.keeps_calls_of_logs);
        let scanned = runs.into_iter().map(scan);
        self.found.extend(scanned.filter(|run| run.turns() > 0).map(Found::Run));
    }
}

fn opening(record: &[u8]) -> &[u8] {
    record.split(|&byte| byte == b':').next().unwrap_or_default()
}

/// A record's fields if it is an object, and its entries if it is a list.
fn parse(record: &[u8]) -> Result<(Object<'_>, Vec<Node<'_>>), ReadError> {
    let mut cursor = Cursor::new(record, 0)?;
    let object = cursor.object()?;
    let list =
        if object.raw.starts_with('[') { Node::parse(object.raw).list() } else { Vec::new() };
    cursor.expect_end().map(|()| (object, list))
}

fn is_request(record: &Object<'_>) -> bool {
    let input = record.get("input");
    record.get("messages").is_list()
        || (input.exists() && record.has("model"))
        || input.list().iter().any(|entry| is_message(&entry.object()))
}

/// Gemini's own API has roles too, with `parts` in place of `content`.
fn is_message(entry: &Object<'_>) -> bool {
    (entry.has("role") && !entry.has("parts")) || entry.has("call_id")
}

/// Gemini CLI's `logs.json`, whose entries look like Claude Code's but are only the prompts.
fn is_gemini_prompt_history(list: &[Node<'_>]) -> bool {
    list.first().is_some_and(|first| first.get("messageId").number().is_some())
}
