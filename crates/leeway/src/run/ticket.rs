//! Knowing whether a caller still waits for its result.
