//! Any program that prints SARIF 2.1.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_formats::{LazyJson, shorten};
use hedgerow_project::Project;
use hedgerow_sandbox::CommandExit;
use url::Url;

use crate::linter::{Lint, REPORT_BYTES, by_file, findings};
use crate::{Detector, DetectorError, Finding, Result, Severity};

/// Exit codes from here up come from the shell: the program is missing, or was killed.
const SHELL_CODES: i32 = 126;
/// A finding takes more memory than a short result, so limiting the report's size is not enough.
const MAX_RESULTS: usize = 100_000;
/// The most rules, and the most artifacts, that are read from one run.
const MAX_INDEXED: usize = 500_000;
const MAX_RULE_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1000;

/// A detector that runs shell commands, each of which prints a SARIF report.
pub struct SarifDetector(pub Vec<String>);

impl SarifDetector {
    pub const NAME: &'static str = "sarif";
}

#[async_trait]
impl Detector for SarifDetector {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    async fn find(&self, project: &Project) -> Result<Vec<Finding>> {
        let failed = |reason| DetectorError::Failed { detector: Self::NAME, reason };
        if self.0.is_empty() {
            return Err(failed("it has nothing to run; name a command in audit.sarif".to_owned()));
        }
        let mut lints = Vec::new();
        for line in &self.0 {
            let command = project.command(line).whole_stdout(REPORT_BYTES);
            let mut output = project.runner().run(command).await?;
            let (report, exit) = (std::mem::take(&mut output.stdout), output.exit);
            let dir = project.dir().to_owned();
            // Parsing a large report on the async threads could block long enough to lose a lease.
            let read = tokio::task::spawn_blocking(move || lints_in(report, exit, &dir)).await;
            let read = read.map_err(|panic| failed(panic.to_string()))?;
            lints.extend(read.map_err(|problem| {
                failed(format!("`{line}` {problem} ({exit}).\n{}", output.text()))
            })?);
        }
        Ok(findings(Self::NAME, by_file(project, lints)?))
    }
}

fn lints_in(mut report: Vec<u8>, exit: CommandExit, dir: &Path) -> Result<Vec<Lint<()>>, String> {
    if !matches!(exit, CommandExit::Code(..SHELL_CODES)) {
        return Err("did not finish".to_owned());
    }
    make_utf8(&mut report);
    let report = LazyJson::parse(report.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&report))
        .map_err(|error| format!("did not print SARIF on standard output: {error}"))?;
    let (mut lints, mut seen, mut has_run, mut has_reported) =
        (Vec::new(), HashSet::new(), false, false);
    let is_complete = report.field("runs").all(|run| {
        has_run = true;
        let Some((run, results)) = SarifRun::read(run, dir) else { return false };
        results.all(|result| {
            if is_unsuppressed_failure(result) {
                has_reported = true;
                lints.extend(run.lint(result).filter(|it| {
                    let key = (&it.rule, &it.file, it.start, it.end, &it.message);
                    seen.insert(seen.hasher().hash_one(key))
                }));
            }
            lints.len() <= MAX_RESULTS
        })
    });
    let problem = match lints.len() {
        count if count > MAX_RESULTS => &format!(
            "reports more than {MAX_RESULTS} results; have it apply fewer rules, or read fewer files"
        ),
        _ if !is_complete => "reports that it could not run",
        _ if !has_run => "printed JSON with no SARIF run in it",
        0 if has_reported => "gave no result with a rule and a file in the repository",
        // Many linters exit with 1 when they find something, but none does when it finds nothing.
        0 if exit != CommandExit::Code(0) => "exited with an error and reported no result",
        _ => return Ok(lints),
    };
    Err(problem.to_owned())
}

/// Replaces invalid bytes in place: a lossy copy could be three times the size.
fn make_utf8(mut bytes: &mut [u8]) {
    while let Err(error) = str::from_utf8(bytes) {
        bytes = &mut bytes[error.valid_up_to()..];
        bytes[0] = b'?';
    }
}

/// Whether a result is a problem that the project has not suppressed.
fn is_unsuppressed_failure(result: LazyJson<'_>) -> bool {
    let [kind, baseline, suppressions] = result.fields(["kind", "baselineState", "suppressions"]);
    kind.text().is_none_or(|kind| kind == "fail")
        && baseline.text().is_none_or(|state| state != "absent")
        && suppressions.all(|it| it.field("status").text().is_some_and(|it| it == "rejected"))
}

/// What a run's results refer to.
struct SarifRun<'a> {
    dir: &'a Path,
    rules: Vec<LazyJson<'a>>,
    artifacts: Vec<LazyJson<'a>>,
    bases: LazyJson<'a>,
}

impl<'a> SarifRun<'a> {
    /// Returns the run and its results, unless the run failed.
    fn read(run: LazyJson<'a>, dir: &'a Path) -> Option<(Self, LazyJson<'a>)> {
        let [tool, artifacts, bases, invocations, results] =
            run.fields(["tool", "artifacts", "originalUriBaseIds", "invocations", "results"]);
        let went_well =
            invocations.all(|it| it.field("executionSuccessful").scalar() != Some(false));
        let rules = tool.field("driver").field("rules").first(MAX_INDEXED);
        let run = Self { dir, rules, artifacts: artifacts.first(MAX_INDEXED), bases };
        (went_well && results.is_list()).then_some((run, results))
    }

    fn lint(&self, result: LazyJson<'a>) -> Option<Lint<()>> {
        let [id, reference, index, message, level, locations] =
            result.fields(["ruleId", "rule", "ruleIndex", "message", "level", "locations"]);
        let place = locations.first(1).first()?.field("physicalLocation");
        let [artifact, region] = place.fields(["artifactLocation", "region"]);
        let file = self.file(artifact)?;
        let [line, column, end_line, end_column] = region
            .fields(["startLine", "startColumn", "endLine", "endColumn"])
            .map(LazyJson::scalar);
        let line = line.unwrap_or(1);
        // A rule may contain pages of help, so it is read only for what the result omits.
        let of_rule = |path: &[&str]| {
            path.iter().fold(indexed(&self.rules, index), |within, name| within.field(name)).text()
        };
        let id = id.text().or_else(|| reference.field("id").text()).or_else(|| of_rule(&["id"]))?;
        let message =
            message.field("text").text().or_else(|| of_rule(&["shortDescription", "text"]));
        let level = level.text().or_else(|| of_rule(&["defaultConfiguration", "level"]));
        Some(Lint {
            rule: shorten(&id, MAX_RULE_CHARS),
            file,
            start: (line, column.unwrap_or(1)),
            end: (end_line.unwrap_or(line), end_column.unwrap_or(usize::MAX)),
            message: shorten(&message.unwrap_or(id), MAX_MESSAGE_CHARS),
            severity: if level.as_deref() == Some("error") {
                Severity::Error
            } else {
                Severity::Warning
            },
            fix: None,
        })
    }

    /// The artifact's file, if it is in the repository.
    fn file(&self, artifact: LazyJson<'a>) -> Option<PathBuf> {
        let [mut uri, mut base, index] = artifact.fields(["uri", "uriBaseId", "index"]);
        if uri.is_null() {
            [uri, base] =
                indexed(&self.artifacts, index).field("location").fields(["uri", "uriBaseId"]);
        }
        let base = base.text().and_then(|name| self.bases.field(&name).field("uri").text());
        let base =
            Url::from_directory_path(self.dir).ok()?.join(base.as_deref().unwrap_or("./")).ok()?;
        let file = base.join(&uri.text()?).ok()?.to_file_path().ok()?.canonicalize().ok()?;
        (file.is_file() && file.starts_with(self.dir)).then_some(file)
    }
}

fn indexed<'a>(list: &[LazyJson<'a>], index: LazyJson<'_>) -> LazyJson<'a> {
    index.scalar().and_then(|index: usize| list.get(index).copied()).unwrap_or(LazyJson::NULL)
}
