//! Does a task and pushes it for review.
