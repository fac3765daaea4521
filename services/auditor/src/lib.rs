//! Watches repositories, finds work and writes task files.
