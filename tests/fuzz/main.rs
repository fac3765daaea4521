//! Fuzzes each parser, starting from valid inputs.
//!
//! Among the ordinary tests, each target makes a few runs from a fixed seed. `tests/run fuzz`
//! gives it time, a random seed and the counters that guide it.

#![allow(clippy::unwrap_used)]

mod coverage;
mod mutate;
mod search;
mod targets;
