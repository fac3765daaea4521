//! A project's setup, formatting, checks and linters.
//!
//! It owns what each language's tools are called and what their output means, and runs them all
//! through the sandbox's runner. It must not know about tasks, git, forges or models.

mod detectors;
mod ecosystems;
mod files;
mod finding;
mod project;
mod report;
mod services;
#[cfg(test)]
mod tests;

pub use detectors::{
    Builtin, Cited, Detector, DetectorError, Sarif, Sieve, linters, linters_for, linters_in,
};
pub use files::{is_build_product, is_manifest};
pub use finding::{Advice, Finding, Severity, still_present, unresolved};
pub use project::{Project, Recipe};
pub use report::{CheckReport, CheckResult, Failure};
pub use services::Services;
