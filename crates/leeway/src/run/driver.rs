//! Driving a call for a front end whose tools run in another process.
