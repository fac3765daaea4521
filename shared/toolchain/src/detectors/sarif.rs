//! Any program that prints SARIF 2.1.

use std::path::Path;

use async_trait::async_trait;
use hedgerow_sandbox::{Exit, Output};
use serde_json::Value;
use url::Url;

use super::linter::{Lint, REPORT_BYTES, by_file, findings};
use super::{Detector, DetectorError};
use crate::{Finding, Project, Severity};

/// From here on, an exit code is the shell's: no such program, or one that was killed.
const SHELL_CODES: i32 = 126;

/// Shell lines, each of which prints a report.
pub struct Sarif(pub Vec<String>);

impl Sarif {
    pub const NAME: &'static str = "sarif";
}

#[async_trait]
impl Detector for Sarif {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    async fn find(&self, project: &Project) -> Result<Vec<Finding>, DetectorError> {
        let failed = |reason| DetectorError::Failed { detector: Self::NAME, reason };
        if self.0.is_empty() {
            return Err(failed("it has nothing to run; name a command in audit.sarif".to_owned()));
        }
        let mut lints = Vec::new();
        for line in &self.0 {
            let command = project.command(line).whole_stdout(REPORT_BYTES);
            let output = project.runner().run(command).await?;
            lints.extend(lints_in(&output, project.dir()).map_err(|fault| {
                failed(format!("`{line}` {fault} ({}).\n{}", output.exit, output.text()))
            })?);
        }
        Ok(findings(Self::NAME, by_file(project, lints)?))
    }
}

fn lints_in(output: &Output, dir: &Path) -> Result<Vec<Lint<()>>, String> {
    if !matches!(output.exit, Exit::Code(..SHELL_CODES)) {
        return Err("did not finish".to_owned());
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let report: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("did not print SARIF on standard output: {error}"))?;
    let runs = report["runs"].as_array().filter(|runs| !runs.is_empty());
    let (mut lints, mut reported) = (Vec::new(), 0);
    for run in runs.ok_or("printed JSON with no SARIF run in it")? {
        let has_failed = list(&run["invocations"]).any(|it| it["executionSuccessful"] == false);
        let results = run["results"].as_array().filter(|_| !has_failed);
        for result in results.ok_or("reports that it could not run")?.iter().filter(|it| stands(it))
        {
            reported += 1;
            lints.extend(lint(result, run, dir));
        }
    }
    // Many linters exit with 1 when they find something, but none does when it finds nothing.
    match (reported, lints.len()) {
        (0, _) if !output.success() => Err("failed with no result to show for it".to_owned()),
        (1.., 0) => Err("gave no result with a rule and a file in the repository".to_owned()),
        _ => Ok(lints),
    }
}

/// Whether a result is a fault that the project has not suppressed.
fn stands(result: &Value) -> bool {
    result["kind"].as_str().is_none_or(|kind| kind == "fail")
        && result["baselineState"] != "absent"
        && list(&result["suppressions"]).all(|it| it["status"] == "rejected")
}

fn lint(result: &Value, run: &Value, dir: &Path) -> Option<Lint<()>> {
    let number = |value: &Value| usize::try_from(value.as_u64()?).ok();
    let indexed = |list: &'static str, index: &Value| {
        run.pointer(list).and_then(|list| list.get(number(index)?)).unwrap_or(&Value::Null)
    };
    let rule = indexed("/tool/driver/rules", &result["ruleIndex"]);
    let place = &result["locations"][0]["physicalLocation"];
    let mut artifact = &place["artifactLocation"];
    if artifact["uri"].is_null() {
        artifact = &indexed("/artifacts", &artifact["index"])["location"];
    }
    let base = &run["originalUriBaseIds"][artifact["uriBaseId"].as_str().unwrap_or_default()];
    let base =
        Url::from_directory_path(dir).ok()?.join(base["uri"].as_str().unwrap_or("./")).ok()?;
    let file = base.join(artifact["uri"].as_str()?).ok()?.to_file_path().ok()?;
    if !file.is_file() || !file.canonicalize().ok()?.starts_with(dir) {
        return None;
    }
    let at = |key: &str, otherwise| number(&place["region"][key]).unwrap_or(otherwise);
    let line = at("startLine", 1);
    let id = first_text([&result["ruleId"], &result["rule"]["id"], &rule["id"]])?;
    let message = first_text([&result["message"]["text"], &rule["shortDescription"]["text"]]);
    let level = first_text([&result["level"], &rule["defaultConfiguration"]["level"]]);
    Some(Lint {
        rule: id.to_owned(),
        file,
        start: (line, at("startColumn", 1)),
        end: (at("endLine", line), at("endColumn", usize::MAX)),
        message: message.unwrap_or(id).to_owned(),
        severity: if level == Some("error") { Severity::Error } else { Severity::Warning },
        fix: None,
    })
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn first_text<const N: usize>(values: [&Value; N]) -> Option<&str> {
    values.into_iter().find_map(Value::as_str)
}
