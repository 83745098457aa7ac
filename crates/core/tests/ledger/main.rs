//! The stored format, as other releases write and read it.

mod earlier;
mod later;
mod specimens;
