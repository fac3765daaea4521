//! The one runner that every command goes through, and the sandbox behind it.
//!
//! It owns a command's environment, its limits, the size of its output, the end of its processes
//! and, on a confined runner, the files and network that it can reach. It must not know what a
//! command is for: git, checks, linters and agents all look alike here.

mod brief;
mod command;
mod confinement;
mod environment;
mod exposed;
mod keeper;
mod output;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod runner;
mod sandbox;
mod streams;
mod sys;
#[cfg(test)]
mod tests;
mod tree;

pub use brief::reap_all_commands;
pub use command::{CommandSpec, DEFAULT_TIMEOUT, TrustLevel};
pub use confinement::{ConfineError, Confinement, SandboxNetwork};
pub use environment::EnvPolicy;
pub use exposed::file_equals;
pub use output::{CommandExit, CommandOutput, ResourceLimit};
pub use runner::{RunError, Runner};
pub use sandbox::{Sandbox, SandboxLevel, SandboxUnavailable};
pub use streams::MAX_LINE_BYTES;
