//! The `command` engine, and what holds for every engine program.
