//! Whole-program scenarios: the real binary, git and servers, with a scripted model.
#![allow(clippy::unwrap_used)]

#[macro_use]
mod harness;

mod action_review;
mod allow;
mod audit_pull_requests;
mod audits;
mod benchmarks;
mod branch_names;
mod build_plans;
mod chaos;
mod cheating;
mod ci;
mod clean_checks;
mod cleanup;
mod clones;
mod crashes;
mod dashboard;
mod data_folder;
mod doctor;
mod egress;
mod evidence;
mod external_agents;
mod faults;
mod fleet;
mod gardener;
mod history;
mod hosted;
mod issues;
mod layers;
mod lifecycle;
mod manual;
mod manual_links;
mod model_detector;
mod model_output;
mod moving_base;
mod notices;
mod peoples_commits;
mod peoples_reviews;
mod private_registries;
mod programs;
mod prove;
mod pull_request_text;
mod repositories;
mod review_evidence;
mod rewritten_history;
mod secrets;
mod snapshots;
mod steering;
mod terminal;
mod test_results;
mod turns;
mod webhooks;
mod with_registries;
