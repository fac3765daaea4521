//! Mirrors, workspaces and pushes, through the git program.
