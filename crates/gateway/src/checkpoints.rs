//! Caches screening by a request's prefix, so that a request costs only its new turn.
//!
//! A checkpoint must be found without parsing the body. So the body is hashed in blocks, and a
//! checkpoint is filed under the hash of all the whole blocks before it.

use std::ops::Range;
use std::sync::Arc;

use leeway_formats::{Dialect, ReadError, Screen, Screened};
use twox_hash::XxHash3_128;

use crate::bounded::Bounded;
use crate::headers::Tenant;

const BLOCK: usize = 4_096;
/// The first block is split up, or all short conversations would be filed together.
const SMALL_BLOCK: usize = 128;
/// How many checkpoints may differ only within one block.
const PER_BLOCK: usize = 16;
const CAPACITY: usize = 48 << 20;

pub(crate) struct Checkpoints {
    filed: Bounded<u128, Vec<Arc<PrefixCheckpoint>>>,
}

/// The states on both sides of a request's last turn.
struct PrefixCheckpoint {
    before_turn: Arc<Screen>,
    after: Arc<Screen>,
    /// The hashes of the bytes up to each.
    prefixes: [u128; 2],
    weight: usize,
}

/// A body, with the hash of each of its prefixes that is a whole number of blocks.
pub(crate) struct Prefixes<'a> {
    body: &'a [u8],
    /// Each prefix's length and hash.
    blocks: Vec<(usize, u128)>,
}

impl<'a> Prefixes<'a> {
    pub fn of(body: &'a [u8], dialect: &'static Dialect, tenant: Tenant) -> Self {
        let mut blocks = Vec::with_capacity(1 + BLOCK / SMALL_BLOCK + body.len() / BLOCK);
        let mut start = 0;
        let mut hash = u128::from(tenant.0) ^ XxHash3_128::oneshot(dialect.name.as_bytes());
        loop {
            blocks.push((start, hash));
            let end = start + if start < BLOCK { SMALL_BLOCK } else { BLOCK };
            let Some(longer) = extend(hash, body, start..end) else { return Self { body, blocks } };
            start = end;
            hash = longer;
        }
    }

    fn block_before(&self, screen: &Screen) -> (usize, u128) {
        self.blocks[self.blocks.partition_point(|&(length, _)| length <= screen.offset()) - 1]
    }

    /// Whether the body has more messages after those of `screen`, whose bytes had this hash.
    ///
    /// A request that ends there must have its last turn read again, to report its calls and alarms.
    fn goes_on_from(&self, screen: &Screen, hash: u128) -> bool {
        let rest = self.body.get(screen.offset()..).unwrap_or_default();
        rest.trim_ascii_start().starts_with(b",") && self.up_to(screen) == Some(hash)
    }

    /// The hash of as many bytes as `screen` has taken in.
    fn up_to(&self, screen: &Screen) -> Option<u128> {
        let (length, hash) = self.block_before(screen);
        extend(hash, self.body, length..screen.offset())
    }
}

fn extend(hash: u128, body: &[u8], more: Range<usize>) -> Option<u128> {
    const ODD: u128 = 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835;
    Some(hash.wrapping_mul(ODD).rotate_left(67) ^ XxHash3_128::oneshot(body.get(more)?))
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self { filed: Bounded::new(CAPACITY) }
    }
}

impl Checkpoints {
    /// Calls `read` with the latest state that is known inside the body, and files the outcome in
    /// its place.
    pub fn resume(
        &self,
        prefixes: &Prefixes<'_>,
        read: impl FnOnce(Option<Screen>) -> Result<Screened, ReadError>,
    ) -> Result<Screened, ReadError> {
        let found = self.find(prefixes);
        let start = found.as_ref().map(|found| found.latest_in(prefixes));
        let mut screened = read(start.map(|screen| Screen::clone(screen)))?;
        let before_turn = screened.before_turn.take().map(Arc::new).or(start.cloned());
        let after = Arc::clone(&screened.after);
        if let Some(new) =
            before_turn.and_then(|before| PrefixCheckpoint::new(prefixes, before, after))
        {
            if let Some(old) = &found {
                self.change(prefixes, old, |block| block.retain(|other| !Arc::ptr_eq(other, old)));
            }
            self.change(prefixes, &new, |block| {
                block.drain(..block.len().saturating_sub(PER_BLOCK - 1));
                block.push(Arc::clone(&new));
            });
        }
        Ok(screened)
    }

    fn find(&self, prefixes: &Prefixes<'_>) -> Option<Arc<PrefixCheckpoint>> {
        let fits =
            |c: &&Arc<PrefixCheckpoint>| prefixes.goes_on_from(&c.before_turn, c.prefixes[0]);
        let mut filed = self.filed.lock();
        let mut blocks = prefixes.blocks.iter().rev();
        blocks.find_map(|(_, hash)| filed.get(hash)?.iter().rev().find(fits).cloned())
    }

    /// Changes the block in which `checkpoint` belongs.
    fn change(
        &self,
        prefixes: &Prefixes<'_>,
        checkpoint: &PrefixCheckpoint,
        change: impl FnOnce(&mut Vec<Arc<PrefixCheckpoint>>),
    ) {
        let (_, hash) = prefixes.block_before(&checkpoint.before_turn);
        let mut filed = self.filed.lock();
        let mut block = filed.remove(&hash).unwrap_or_default();
        change(&mut block);
        if !block.is_empty() {
            let weight = block.iter().map(|checkpoint| checkpoint.weight).sum();
            filed.insert(hash, block, weight);
        }
    }
}

impl PrefixCheckpoint {
    fn new(body: &Prefixes<'_>, before_turn: Arc<Screen>, after: Arc<Screen>) -> Option<Arc<Self>> {
        let prefixes = [body.up_to(&before_turn)?, body.up_to(&after)?];
        // The two share their window of turns, which is most of their weight.
        let weight = after.weight() * 3 / 2;
        Some(Arc::new(Self { before_turn, after, prefixes, weight }))
    }

    fn latest_in(&self, prefixes: &Prefixes<'_>) -> &Arc<Screen> {
        if prefixes.goes_on_from(&self.after, self.prefixes[1]) {
            &self.after
        } else {
            &self.before_turn
        }
    }
}

#[cfg(test)]
mod tests {
    use leeway::loops::Detector;
    use leeway_formats::WatchedConversation;

    use super::*;

    fn body(turns: usize) -> String {
        let turn = |n| format!(r#",{{"role":"assistant","content":"{n:0900}"}},{{"role":"user"}}"#);
        let turns: String = (0..turns).map(turn).collect();
        format!(r#"{{"messages":[{{"role":"user","content":"go"}}{turns}]}}"#)
    }

    /// How many turns of the last request are not read, after the requests before it.
    fn turns_skipped(requests: &[(u64, &str)]) -> usize {
        let checkpoints = Checkpoints::default();
        let mut skipped = 0;
        for &(tenant, body) in requests {
            let read = |found: Option<Screen>| {
                let start = Screen::new(
                    Dialect::DEFAULT,
                    WatchedConversation::new(Detector::default()),
                    None,
                );
                let screen = found.unwrap_or(start);
                skipped = body[..screen.offset()].matches("assistant").count();
                screen.read(body.as_bytes())
            };
            let prefixes = Prefixes::of(body.as_bytes(), Dialect::DEFAULT, Tenant(tenant));
            checkpoints.resume(&prefixes, read).unwrap();
        }
        skipped
    }

    #[test]
    fn a_request_is_read_from_its_first_new_turn() {
        for turns in [2, 12] {
            let [first, second, third] = [0, 1, 2].map(|more| body(turns + more));
            let last_changed = second.replace(&format!("{:09}\"", turns - 1), "changed\"");
            assert_eq!(turns_skipped(&[(1, &first), (1, &second)]), turns);
            assert_eq!(turns_skipped(&[(1, &first), (1, &second), (1, &third)]), turns + 1);
            assert_eq!(turns_skipped(&[(1, &first), (1, &first)]), turns - 1);
            assert!(turns_skipped(&[(1, &first), (1, &second), (1, &first)]) < turns);
            assert_eq!(turns_skipped(&[(1, &first), (1, &last_changed)]), turns - 1);
        }
    }

    #[test]
    fn a_checkpoint_serves_only_the_same_prefix_and_credential() {
        let [first, second] = [12, 13].map(body);
        assert_eq!(turns_skipped(&[(1, &first), (2, &second)]), 0);
        assert_eq!(turns_skipped(&[(1, &first), (1, &second.replace("go", "GO"))]), 0);
        assert_eq!(turns_skipped(&[(1, &first), (1, &second.replace("010\"", "011\""))]), 0);
    }
}
