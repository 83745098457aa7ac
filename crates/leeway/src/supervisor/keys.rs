//! What a person can do about keys.
