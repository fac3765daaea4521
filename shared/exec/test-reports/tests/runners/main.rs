//! Real test runners on tiny projects. `tests/run` provides them.
#![allow(clippy::unwrap_used)]

mod cargo;
mod ctest;
mod go;
mod jvm;
mod node;
mod project;
mod python;
mod ruby;
mod untrusted;
