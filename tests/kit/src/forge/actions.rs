//! What a test does as the runner of a repository's Actions.

use super::TestForge;

/// A forge whose jobs end as the test says.
pub trait TestActions: TestForge {
    /// `job` is written `FILE / NAME (EVENT)`, and comes from a [`workflow`] in the commit.
    fn run_job(&self, commit: &str, job: &str, end: JobEnd<'_>);
}

/// How a job ends, if it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEnd<'a> {
    NotYet,
    Passed,
    /// With the output of the step that failed.
    Failed(&'a str),
    Cancelled,
}

/// The text of `.github/workflows/FILE`, whose jobs run on pushes and on pull requests.
pub fn workflow(file: &str, jobs: &[&str]) -> String {
    let jobs =
        jobs.iter().map(|job| format!("  {job}:\n    runs-on: any\n    steps: [run: make]\n"));
    format!("name: {file}\non: [push, pull_request]\njobs:\n{}", jobs.collect::<String>())
}

/// The workflow's file, the job's name and the event.
pub(crate) fn parts_of(job: &str) -> [&str; 3] {
    let parts = || {
        let (file, rest) = job.split_once(" / ")?;
        let (name, event) = rest.strip_suffix(')')?.rsplit_once(" (")?;
        Some([file, name, event])
    };
    parts().expect("a job is written FILE / NAME (EVENT)")
}
