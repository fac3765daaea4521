//! The way out of the sandbox.
