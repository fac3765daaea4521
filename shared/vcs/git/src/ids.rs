//! Git object ids, with a type for each kind of object.

use std::fmt;
use std::str::FromStr;

use hedgerow_domain::InvalidCommitId;

use crate::{GitError, Result};

pub(crate) const HEX_DIGITS: usize = 40;
pub(crate) const HASH: gix::hash::Kind = gix::hash::Kind::Sha1;

macro_rules! object_name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = GitError;

            fn from_str(text: &str) -> Result<Self> {
                if text.len() == HEX_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                    return Ok(Self(text.to_ascii_lowercase()));
                }
                Err(GitError::Invalid(format!(
                    "{text:?} is not a git object id: give all {HEX_DIGITS} hex digits"
                )))
            }
        }

        impl From<gix::ObjectId> for $name {
            fn from(id: gix::ObjectId) -> Self {
                Self(id.to_string())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

impl From<InvalidCommitId> for GitError {
    fn from(error: InvalidCommitId) -> Self {
        Self::Invalid(error.to_string())
    }
}

object_name! {
    /// The id of a tree: the content of every file at one moment, with no history.
    Tree
}
object_name! {
    /// The id of a blob: the content of one file.
    ObjectId
}

pub(crate) fn gix_id(hex: &str) -> Result<gix::ObjectId> {
    Ok(gix::ObjectId::from_hex(hex.as_bytes())?)
}

/// Parses the single id that a git command printed.
pub(crate) fn parse<T: FromStr<Err: Into<GitError>>>(printed: &[u8]) -> Result<T> {
    String::from_utf8_lossy(printed).trim().parse().map_err(Into::into)
}
