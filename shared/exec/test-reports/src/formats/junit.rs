//! JUnit XML, from Maven, Gradle, ctest and nextest.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{end_of, result};
use crate::{TestOutcome, TestResult};

/// The tool that wrote a JUnit report, which decides how a test's id is made.
#[derive(Clone, Copy, PartialEq)]
pub enum JunitDialect {
    Ctest,
    Jvm,
    Nextest,
}

/// `<testsuite>` or `<testsuites>`. The types do not recurse, so deep nesting costs no stack.
#[derive(Deserialize)]
struct JunitRoot {
    #[serde(default)]
    testsuite: Vec<JunitSuite>,
    #[serde(default)]
    testcase: Vec<JunitCase>,
    #[serde(rename = "@tests")]
    _tests: IgnoredAny,
}

#[derive(Deserialize)]
struct JunitSuite {
    #[serde(default)]
    testcase: Vec<JunitCase>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitCase {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@classname")]
    class: String,
    #[serde(rename = "@time")]
    time: String,
    #[serde(rename = "@status")]
    status: String,
    failure: Vec<JunitReason>,
    error: Vec<JunitReason>,
    skipped: Vec<JunitReason>,
    #[serde(rename = "system-out")]
    output: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitReason {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "$text")]
    text: String,
}

pub fn parse(text: &str, dialect: JunitDialect) -> Option<Vec<TestResult>> {
    let root: JunitRoot = quick_xml::de::from_str(text).ok()?;
    let cases = root.testsuite.into_iter().flat_map(|it| it.testcase).chain(root.testcase);
    Some(cases.map(|it| it.into_result(dialect)).collect())
}

impl JunitCase {
    fn into_result(self, dialect: JunitDialect) -> TestResult {
        let id = match dialect {
            JunitDialect::Ctest => self.name,
            // Maven gives no name for a failure of the whole class.
            JunitDialect::Jvm if self.name.is_empty() => self.class,
            JunitDialect::Jvm => format!("{}#{}", self.class, self.name),
            JunitDialect::Nextest => format!("{} {}", self.class, self.name),
        };
        // ctest fails a test whose program is missing, but writes it as skipped.
        let could_not_run = (self.skipped.first())
            .filter(|it| dialect == JunitDialect::Ctest && !it.message.starts_with("SKIP_"));
        let reason = self.failure.first().or(self.error.first()).or(could_not_run);
        let outcome = match reason {
            Some(_) => TestOutcome::Failed,
            None if !self.skipped.is_empty() || self.status == "disabled" => TestOutcome::Skipped,
            None => TestOutcome::Passed,
        };
        let message = reason.map(|it| match dialect {
            JunitDialect::Ctest => format!("{}\n{}", end_of(&self.output.concat()), it.message),
            _ if it.text.starts_with(&it.message) => it.text.clone(),
            _ => format!("{}\n{}", it.message, it.text),
        });
        result(id, outcome, self.time.replace(',', "").parse().ok(), message)
    }
}
