//! The benchmarks run, and leave nothing behind.
