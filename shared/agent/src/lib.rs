//! The built-in coding agent and its tools.
