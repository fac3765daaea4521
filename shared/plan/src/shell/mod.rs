//! Shell scripts, as far as they can be understood without running them.

mod parse;
mod walk;
mod words;

pub(crate) use walk::{Found, follow, walk};
pub(crate) use words::{Args, Word, expand};
