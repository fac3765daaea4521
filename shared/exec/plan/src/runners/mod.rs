//! Task runners: programs, such as make and tox, that run commands from a file in the repository.
//! The file is read only to classify a call. The plan runs the real program.
//!
//! To add a task runner:
//! 1. Add a module whose `read` finds the requested target's commands and passes them to
//!    `shell::follow`. `just.rs` is the shortest example.
//! 2. Declare the program with `with_tool` if hedgerow can install it, or else with `requiring`.
//! 3. Add its name to `dispatch` in `commands/mod.rs`, and a case to `src/tests/runners.rs`.
//! 4. If its file affects what setup installs, list the file in `file_names.rs`.

pub(crate) mod just;
mod known_hooks;
pub(crate) mod make;
pub(crate) mod nox;
pub(crate) mod pre_commit;
pub(crate) mod script;
pub(crate) mod tox;
pub(crate) mod tox_config;
