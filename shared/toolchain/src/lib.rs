//! Carries out a build plan: a project's setup, formatting, checks and linters.
//!
//! It owns how tools are installed and what their results mean, and runs them all through the
//! sandbox's runner. It must not know about tasks, git, forges or models.

mod baseline;
mod check_result;
mod checkout_plan;
mod checks;
mod detectors;
mod downloads;
mod files;
mod finding;
mod host;
mod project;
mod report;
mod services;
mod setup;
#[cfg(test)]
mod tests;
mod variables;

pub use baseline::{Baseline, Standing, UnitBaseline, judge};
pub use check_result::{CheckResult, TestCounts};
pub use checkout_plan::plan_of_checkout;
pub use detectors::{
    Builtin, Cited, Detector, DetectorError, Sarif, Sieve, linters, linters_for, linters_in,
};
pub use files::{is_build_product, is_scratch_file, is_source};
pub use finding::{Advice, Finding, Severity, still_present, unresolved};
pub use host::Host;
pub use project::{Folders, Project};
pub use report::{CheckReport, Failure, named};
pub use services::Services;
pub use setup::linters_unit;
