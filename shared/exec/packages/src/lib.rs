//! Reads a project's dependencies, looks up their releases, and changes them.
