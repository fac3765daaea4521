//! Reads the two sides of a change, and returns values: what each file and hunk is, the variants
//! of the code on which tests should run, and what became of each test and public item. It must
//! not run a program or read a repository. `hedgerow-prove` does that.

mod api;
mod change;
mod probes;
mod upgrades;

pub use api::{api_changes, api_context_files};
pub use change::{ChangeAnalysis, CodeFile, FileEdits, FileRole, Hunk, Undo};
pub use probes::{LineProbe, ProbedFile, Prober};
pub use upgrades::upgraded_packages;
