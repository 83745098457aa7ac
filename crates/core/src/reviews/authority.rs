//! Who must approve a call.

use super::Gate;

/// One demand for approval, by a rule, a limit or `interrupt_on`. SEAM: approvals
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Ask {
    /// The name of the rule or the limit. `interrupt_on` has none.
    pub rule: Option<String>,
    /// Whether it is a limit, which the call would pass.
    pub is_limit: bool,
    /// What the person is told, how they may answer, and for how long.
    pub gate: Gate,
    /// Whose word counts. With none, anybody's does.
    pub role: Option<Role>,
    /// How many different people must approve.
    pub people: u32,
    /// What happens if they do not in time.
    pub on_expiry: OnExpiry,
}

/// A group of people, by name.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Role {
    /// Its name.
    pub name: String,
    /// Its people.
    pub members: Vec<String>,
}

/// What becomes of a request that is not answered in time.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(hidden)]
pub enum OnExpiry {
    /// It lapses, and is made anew if the call is.
    #[default]
    Lapse,
    /// The call is refused.
    Reject,
    /// This role is asked, for as long again.
    Escalate(Role),
}

impl From<Gate> for Ask {
    fn from(gate: Gate) -> Self {
        Self {
            rule: None,
            is_limit: false,
            gate,
            role: None,
            people: 1,
            on_expiry: OnExpiry::Lapse,
        }
    }
}
