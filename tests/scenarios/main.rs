//! Whole-program scenarios: the real binary, git and servers, with a scripted model.
#![allow(clippy::unwrap_used)]

#[macro_use]
mod harness;

mod action_review;
mod audits;
mod cheating;
mod crashes;
mod engines;
mod gardening;
mod hosted;
mod programs;
mod repositories;
mod the_loop;
mod webhooks;
