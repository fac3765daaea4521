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
pub struct SarifDetector {
    commands: Vec<String>,
    /// The command that reported each finding that is being looked for again, if that is known.
    needed: Vec<Option<String>>,
}

impl SarifDetector {
    pub const NAME: &'static str = "sarif";
    /// The rule of the finding that stands for a command that failed while others worked. Its
    /// message is the error. For a change, one is a new finding.
    pub const FAILED_COMMAND: &'static str = "failed-command";

    /// It fails if a command that reported one of `wanted` does, so they never look fixed by that.
    pub fn new(commands: Vec<String>, wanted: &[Finding]) -> Self {
        Self { commands, needed: wanted.iter().map(Finding::data_as).collect() }
    }

    /// The inner error says what is wrong with the command.
    async fn run(line: &str, project: &Project) -> Result<Result<Vec<Finding>, String>> {
        let command = project.command(line).whole_stdout(REPORT_BYTES);
        let mut output = project.runner().run(command).await?;
        let (report, exit) = (std::mem::take(&mut output.stdout), output.exit);
        let dir = project.dir().to_owned();
        // Parsing a large report on the async threads could block long enough to lose a lease.
        let read = tokio::task::spawn_blocking(move || lints_in(report, exit, &dir)).await;
        Ok(match read.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok(lints) => {
                let found = findings(Self::NAME, by_file(project, lints)?);
                Ok(found.into_iter().map(|finding| finding.with_data(&line)).collect())
            }
            Err(problem) => Err(format!("`{line}` {problem} ({exit}).\n{}", output.text())),
        })
    }
}

#[async_trait]
impl Detector for SarifDetector {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    async fn find(&self, project: &Project) -> Result<Vec<Finding>> {
        let failed = |reason| DetectorError::Failed { detector: Self::NAME, reason };
        if self.commands.is_empty() {
            return Err(failed("it has nothing to run; name a command in audit.sarif".to_owned()));
        }
        let (mut found, mut worked, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for line in &self.commands {
            match Self::run(line, project).await? {
                Ok(mut findings) => {
                    found.append(&mut findings);
                    worked.push(Some(line.clone()));
                }
                Err(reason) => failures.push((line, reason)),
            }
        }
        let is_enough = !worked.is_empty() && self.needed.iter().all(|it| worked.contains(it));
        if !failures.is_empty() && !is_enough {
            return Err(failed(Vec::from_iter(failures.into_iter().map(|it| it.1)).join("\n")));
        }
        let mut seen = HashSet::new();
        found.retain(|finding| seen.insert(finding.fingerprint.clone()));
        found.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        found.extend(failures.into_iter().map(|(line, reason)| {
            let (message, fingerprint) = (failed(reason).to_string(), format!("sarif {line}"));
            Finding::new(Self::NAME, Self::FAILED_COMMAND, ("", 1), message, fingerprint)
        }));
        Ok(found)
    }
}

fn lints_in(mut report: Vec<u8>, exit: CommandExit, dir: &Path) -> Result<Vec<Lint<()>>, String> {
    if !matches!(exit, CommandExit::Code(..SHELL_CODES)) {
        return Err("did not finish".to_owned());
    }
    make_utf8(&mut report);
    let report = LazyJson::parse(without_preamble(&report))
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
        0 if has_reported => "gave no result with a file in the repository",
        // Many linters exit with 1 when they find something, but none does when it finds nothing.
        0 if exit != CommandExit::Code(0) => "exited with an error and reported no result",
        _ => return Ok(lints),
    };
    Err(problem.to_owned())
}

/// The output from the first line that starts with a brace. Some tools print their progress first.
fn without_preamble(output: &[u8]) -> &[u8] {
    let output = output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(output);
    let lines = output.split_inclusive(|byte| *byte == b'\n');
    let preamble = lines.take_while(|line| !line.trim_ascii_start().starts_with(b"{"));
    match preamble.map(<[u8]>::len).sum() {
        length if length == output.len() => output,
        length => &output[length..],
    }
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
    /// The tool's name, which stands in for a rule that a result does not name.
    tool: String,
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
        let [name, rules] = tool.field("driver").fields(["name", "rules"]);
        let (tool, rules) = (name.text().unwrap_or("result".into()), rules.first(MAX_INDEXED));
        let run = Self { dir, tool, rules, artifacts: artifacts.first(MAX_INDEXED), bases };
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
        let id = id.text().or_else(|| reference.field("id").text()).or_else(|| of_rule(&["id"]));
        let id = id.unwrap_or_else(|| self.tool.clone());
        let [text, markdown] = message.fields(["text", "markdown"]);
        let message = text.text().or_else(|| markdown.text());
        let message = message.or_else(|| of_rule(&["shortDescription", "text"]));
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
