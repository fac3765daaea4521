//! The runner that every command goes through, and the sandbox behind it.
//!
//! This crate owns a command's environment, resource limits, output and process cleanup and, on a
//! confined runner, its access to files and the network. It must not know what a command is for:
//! git, checks, linters and agents are all treated alike.
//!
//! Build a [`CommandSpec`] and pass it to [`Runner::run`]. [`Runner::confined`] adds the sandbox.

mod command;
mod confinement;
mod deferred_sandbox;
mod environment;
mod output;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod process_tree;
mod reaper;
mod runner;
mod sandbox;
mod short_commands;
mod streams;
mod sys;
#[cfg(test)]
mod tests;
mod untrusted_file;

pub use command::{CommandSpec, DEFAULT_TIMEOUT, TrustLevel};
pub use confinement::{ConfineError, Confinement, SandboxNetwork};
pub use environment::{EnvPolicy, NETWORK_VARIABLES};
pub use output::{CommandExit, CommandOutput, ResourceLimit};
pub use runner::{RunError, Runner};
pub use sandbox::{Sandbox, SandboxLevel, SandboxUnavailable};
pub use short_commands::reap_all_commands;
pub use untrusted_file::{file_equals, read_beneath};
