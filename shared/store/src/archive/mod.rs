//! The log as a whole: verifying, rebuilding, exporting and importing it.
