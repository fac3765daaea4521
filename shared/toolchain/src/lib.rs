//! A project's setup, checks and linters.
