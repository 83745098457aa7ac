//! Numbers that stand for callers, who may stop waiting for a result at any point.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number for [`Call::ticket`](crate::Call::ticket) that no other caller in this process has.
pub fn issue() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
