//! The real compose file.
