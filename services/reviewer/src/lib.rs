//! Passes a commit or sends it back.
