//! Spans for calls and reviews. SEAM: sdk
