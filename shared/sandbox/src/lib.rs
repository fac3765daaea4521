//! The one runner that every command goes through.
//!
//! It owns a command's environment, its time limit, the size of its output and the end of its
//! processes. It does not yet restrict files or the network. It must not know what a command is
//! for: git, checks, linters and agents all look alike here.

mod command;
mod environment;
mod output;
mod runner;
#[cfg(test)]
mod tests;
mod tree;

pub use command::{Command, DEFAULT_TIMEOUT, Reach};
pub use environment::Policy;
pub use output::{Exit, Output};
pub use runner::{RunError, Runner};
