//! Reading a ledger's records, from its segments and its head.

use std::ops::Range;

use leeway_core::ledger::{Record, RunId};

use super::head::{self, Head};
use super::key::{Key, SEGMENT, take_number};
use super::ledgers::Ledgers;
use crate::StoreError;

impl Ledgers {
    pub(super) fn read(
        &self,
        id: &RunId,
        from: u64,
        limit: u32,
    ) -> Result<Vec<Record>, StoreError> {
        let mut head = self.head(id)?;
        while let Some(seen) = head {
            let error = match self.records(&seen, from..from.saturating_add(limit.into())) {
                Ok(records) => return Ok(records),
                Err(error) => error,
            };
            // Its segments go if the ledger is erased or deleted while it is being read.
            head = self.head(id)?;
            if head.as_ref().is_some_and(|it| it.card.generation == seen.card.generation) {
                return Err(error);
            }
        }
        Ok(Vec::new())
    }

    /// Those at the `wanted` positions that the ledger had when `head` was read.
    pub(super) fn records(
        &self,
        head: &Head,
        wanted: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        let Head { card, tail } = head;
        let wanted = wanted.start..wanted.end.min(card.length);
        let segments = self.segments(head, wanted.start..wanted.end.min(card.tail_start))?;
        let mut pieces = self.client.each(&segments, |(key, _)| Ok(self.client.get(key)?.bytes))?;
        pieces.push(tail.clone());
        let ends = segments.into_iter().chain([(card.place().ledger.head(), card.length)]);

        let mut records = Vec::new();
        for ((key, end), bytes) in ends.zip(pieces) {
            let next = wanted.start + records.len() as u64;
            if next >= wanted.end {
                break;
            }
            let piece = head::records(&bytes).map_err(|it| self.client.damaged(&key, it))?;
            let start = end.checked_sub(piece.len() as u64);
            let Some(known) = start.and_then(|start| next.checked_sub(start)) else {
                return Err(self
                    .client
                    .damaged(&key, format!("event {next} is missing before it")));
            };
            records
                .extend(piece.into_iter().skip(known as usize).take((wanted.end - next) as usize));
        }
        Ok(records)
    }

    /// The segments that have the `wanted` records, each with the position that follows its last.
    fn segments(&self, head: &Head, wanted: Range<u64>) -> Result<Vec<(Key, u64)>, StoreError> {
        let mut segments = Vec::new();
        if wanted.is_empty() {
            return Ok(segments);
        }
        let generation = head.card.generation();
        let prefix = generation.prefix(SEGMENT) + "-";
        let after = generation.segment(wanted.start).name;
        let most = usize::try_from(wanted.end - wanted.start).unwrap_or(usize::MAX);
        for listed in self.client.list(generation.folder(), after, most) {
            let Some((end, _)) = listed?.name.strip_prefix(&prefix).and_then(take_number) else {
                break;
            };
            segments.push((generation.segment(end), end));
            if end >= wanted.end {
                break;
            }
        }
        Ok(segments)
    }
}
