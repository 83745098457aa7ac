//! Following the transcript of an agent that a framework runs.
