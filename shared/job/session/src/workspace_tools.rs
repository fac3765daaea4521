//! Supplies the agent's tools with what they cannot know: the project's tests and its guidance.

use std::path::PathBuf;

use async_trait::async_trait;
use hedgerow_agent::{FolderGuidance, TestReply, TestRunner};
use hedgerow_context::GuidanceFiles;
use hedgerow_project::{Project, TestSuites};

pub(crate) struct ProjectTests(pub Project, pub TestSuites);

#[async_trait]
impl TestRunner for ProjectTests {
    async fn run(&self, names: &[String]) -> Result<TestReply, String> {
        let Self(project, suites) = self;
        if suites.is_empty() {
            return Err("No check of this project runs tests. Use run_command.".into());
        }
        let run = suites.run(project, names).await.map_err(|error| error.to_string())?;
        Ok(TestReply { text: run.text(), passed: run.passed() })
    }
}

pub(crate) struct NestedGuidance(pub GuidanceFiles);

#[async_trait]
impl FolderGuidance for NestedGuidance {
    async fn for_paths(&self, paths: &[PathBuf]) -> Vec<String> {
        // The next call that touches the folder tries again.
        let warn = |error: &_| tracing::warn!("cannot read the guidance files. {error}");
        self.0.for_paths(paths).await.inspect_err(warn).unwrap_or_default()
    }
}
