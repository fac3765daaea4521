//! Reads the two sides of a change, and returns values: what each file and hunk is, the variants
//! of the code on which tests should run, and what became of each test and public item. It must
//! not run a program or read a repository. `hedgerow-prove` does that.

mod api;
mod change;
mod comparison;
mod probes;
mod test_ids;
mod upgrades;

pub use api::{api_changes, api_context_files, has_api_reader};
pub use change::{ChangeAnalysis, CodeFile, FileEdits, FileRole, Hunk, TestFileEdit, Undo};
pub use comparison::{MissingTest, TestComparison, TestResults, TestSides, passing_declarations};
pub use probes::{LineProbe, ProbedFile, Prober};
pub use test_ids::{doc_test, is_from_file, without_case};
pub use upgrades::upgraded_packages;
