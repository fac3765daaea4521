//! JUnit XML, from Maven, Gradle, ctest and nextest.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{end_of, result};
use crate::{Outcome, TestResult};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Ctest,
    Jvm,
    Nextest,
}

/// `<testsuite>` or `<testsuites>`. The types do not recurse, so deep nesting costs no stack.
#[derive(Deserialize)]
struct Root {
    #[serde(default)]
    testsuite: Vec<Suite>,
    #[serde(default)]
    testcase: Vec<Case>,
    #[serde(rename = "@tests")]
    _tests: IgnoredAny,
}

#[derive(Deserialize)]
struct Suite {
    #[serde(default)]
    testcase: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@classname")]
    class: String,
    #[serde(rename = "@time")]
    time: String,
    #[serde(rename = "@status")]
    status: String,
    failure: Vec<Reason>,
    error: Vec<Reason>,
    skipped: Vec<Reason>,
    #[serde(rename = "system-out")]
    output: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reason {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "$text")]
    text: String,
}

pub fn parse(text: &str, dialect: Dialect) -> Option<Vec<TestResult>> {
    let root: Root = quick_xml::de::from_str(text).ok()?;
    let cases = root.testsuite.into_iter().flat_map(|it| it.testcase).chain(root.testcase);
    Some(cases.map(|it| it.into_result(dialect)).collect())
}

impl Case {
    fn into_result(self, dialect: Dialect) -> TestResult {
        let id = match dialect {
            Dialect::Ctest => self.name,
            // Maven gives no name for a failure of the whole class.
            Dialect::Jvm if self.name.is_empty() => self.class,
            Dialect::Jvm => format!("{}#{}", self.class, self.name),
            Dialect::Nextest => format!("{} {}", self.class, self.name),
        };
        // ctest fails a test whose program is missing, but writes it as skipped.
        let could_not_run = (self.skipped.first())
            .filter(|it| dialect == Dialect::Ctest && !it.message.starts_with("SKIP_"));
        let reason = self.failure.first().or(self.error.first()).or(could_not_run);
        let outcome = match reason {
            Some(_) => Outcome::Failed,
            None if !self.skipped.is_empty() || self.status == "disabled" => Outcome::Skipped,
            None => Outcome::Passed,
        };
        let message = reason.map(|it| match dialect {
            Dialect::Ctest => format!("{}\n{}", end_of(&self.output.concat()), it.message),
            _ if it.text.starts_with(&it.message) => it.text.clone(),
            _ => format!("{}\n{}", it.message, it.text),
        });
        result(id, outcome, self.time.replace(',', "").parse().ok(), message)
    }
}
