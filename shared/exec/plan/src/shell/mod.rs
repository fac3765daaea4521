//! Shell scripts, as far as they can be understood without running them.

mod parse;
mod walk;
mod words;

pub(crate) use walk::{ScriptCommand, follow, walk};
pub(crate) use words::{Argv, ArgvWord, expand};
