//! `run_tests`.

use async_trait::async_trait;
use hedgerow_model::ToolDefinition;
use serde::Deserialize;
use serde_json::json;

use super::{ToolOutcome, input};

pub(super) const RUN_TESTS: &str = "run_tests";

/// Runs a project's tests in the agent's workspace.
#[async_trait]
pub trait TestRunner: Send + Sync {
    /// With no names, all of the tests run.
    async fn run(&self, names: &[String]) -> Result<TestReply, String>;
}

/// What a [`TestRunner`] saw.
pub struct TestReply {
    pub text: String,
    /// `None` if the tests were not found, or were all skipped.
    pub passed: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct RunTests {
    #[serde(default)]
    tests: Vec<String>,
    #[serde(default)]
    should_fail: bool,
}

pub(super) fn definition() -> ToolDefinition {
    let description = "Run tests, by id, file or folder (all, if none is given), and get their \
                       results. Set `should_fail` when reproducing a bug.";
    let optional = [("tests", "array"), ("should_fail", "boolean")];
    let mut tool = input::tool(RUN_TESTS, description, &[], &optional);
    tool.parameters["properties"]["tests"]["items"] = json!({"type": "string"});
    tool
}

impl RunTests {
    /// Only a result that the model did not expect is an error, which holds back a `finish` in the
    /// same turn.
    pub(super) async fn run(&self, runner: &dyn TestRunner) -> ToolOutcome {
        if self.tests.iter().any(|name| name.trim().starts_with('-') || name.contains('\n')) {
            return Err("Give one test, file or folder in each item, and no options.".into());
        }
        let TestReply { text, passed } = runner.run(&self.tests).await?;
        match passed {
            Some(passed) if passed != self.should_fail => Ok(text),
            Some(true) => Err(format!("{text}\nNothing failed, so this does not show the bug.")),
            _ => Err(text),
        }
    }
}
