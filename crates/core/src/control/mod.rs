//! People's orders to agents at work: pause, resume, stop and tell.

mod in_force;
mod order;

#[doc(hidden)]
pub use in_force::InForce;
pub use order::{Halt, Heard, Order, OrderKind, Target};
#[doc(hidden)]
pub use order::{InvalidOrder, Place};
