//! The sources of work that bring their own proof.
