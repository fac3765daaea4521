//! The one runner that every command goes through.
