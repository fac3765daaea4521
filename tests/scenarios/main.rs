//! Whole-program scenarios: the real binary, git and servers, with a scripted model.
#![allow(clippy::unwrap_used)]

#[macro_use]
mod harness;

mod action_review;
mod advice;
mod audit_pull_requests;
mod audits;
mod benchmarks;
mod branch_names;
mod build_plans;
mod chaos;
mod cheating;
mod clean_checks;
mod cleanup;
mod clones;
mod crashes;
mod dashboard;
mod data_folder;
mod egress;
mod engines;
mod faults;
mod fleet;
mod gardening;
mod hosted;
mod layers;
mod manual;
mod models_text;
mod private_registries;
mod programs;
mod repositories;
mod rewritten_history;
mod secrets;
mod snapshots;
mod terminal;
mod test_results;
mod the_loop;
mod trail;
mod webhooks;
mod with_registries;
