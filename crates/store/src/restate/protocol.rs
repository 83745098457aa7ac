//! What Leeway's virtual objects take and give. They keep bytes and check tags, and know no rule, so
//! workers can be upgraded without them.

use serde::{Deserialize, Serialize};

use crate::objects::Tag;

/// The first line of a request to a ledger's `write`. The bytes follow it, and with none it removes.
#[derive(Serialize, Deserialize)]
pub(super) struct Write {
    pub(super) name: String,
    /// That of the bytes.
    pub(super) tag: Option<Tag>,
    pub(super) condition: Option<Condition>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Condition {
    /// The tag that the object must still have.
    pub(super) expected: Option<Tag>,
    /// The index that has the object's tag, and its name there.
    pub(super) listed: Option<(String, String)>,
}

/// A request for names, in order.
#[derive(Serialize, Deserialize)]
pub(super) struct List {
    pub(super) after: String,
    pub(super) limit: usize,
}

/// A change of an index's names.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) remove: Vec<String>,
    pub(super) add: Vec<String>,
}

/// Stands between a name and its tag in an index. It sorts before any character of a name.
pub(super) const BEFORE_TAG: char = ' ';
