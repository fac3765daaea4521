//! Runs a build plan: a project's setup, formatters and checks.
//!
//! This crate owns how tools are installed and how results compare with the default branch's. Every
//! command goes through the sandbox's runner. It must not know about tasks, git, forges or models.

mod baseline;
mod check_result;
mod checkout_plan;
mod checks;
mod downloads;
mod failure_text;
mod files;
mod host;
mod installed;
mod named_tests;
mod package_managers;
mod project;
mod report;
mod services;
mod setup;
mod test_runs;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod variables;

pub use baseline::{Baseline, JudgedCheck, UnitBaseline, judge_check};
pub use check_result::{CheckResult, TestCounts};
pub use checkout_plan::plan_of_checkout;
pub use failure_text::without_passing_tests;
pub use files::{is_build_product, is_foreign, is_scratch_file, is_source};
pub use hedgerow_test_reports::ProbeHits;
pub use host::HostTools;
pub use named_tests::{NamedTestRun, TestSuites};
pub use package_managers::read_in_checkout;
pub use project::{Project, ProjectFolders};
pub use report::{CheckReport, ProjectError, name_list};
pub use services::RunningServices;
pub use setup::linters_unit;
pub use test_runs::TestRequest;
