//! What must hold before any model is asked, and which no model can overrule.

use std::path::Path;

use hedgerow_domain::{Findings, Task, plural};
use hedgerow_formats::{MAX_BYTES, code_span, done_path, fenced};
use hedgerow_git::{Commit, Diff, FileDiff, FileStatus, GitError};
use hedgerow_runtime::Assignment;
use hedgerow_site::{Result, Site, findings_of};
use hedgerow_toolchain::{CheckReport, DetectorError, Finding, unresolved};

/// The change under review.
pub(crate) struct Subject<'a> {
    pub task: &'a Task,
    pub head: &'a Commit,
    pub base: &'a Commit,
    pub diff: &'a Diff,
}

/// What a gate established, or what it objects to.
type Outcome = std::result::Result<String, String>;

pub(crate) struct Gates(Vec<Outcome>);

impl Gates {
    pub(crate) fn passed(&self) -> bool {
        self.0.iter().all(Outcome::is_ok)
    }

    pub(crate) fn objections(&self) -> String {
        self.0.iter().filter_map(|outcome| outcome.clone().err()).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn proof(&self) -> String {
        let facts: String = self.0.iter().flatten().map(|fact| format!("\n- {fact}")).collect();
        format!("Established without a model:\n{facts}")
    }
}

pub(crate) async fn run(job: &Assignment, site: &Site, subject: &Subject<'_>) -> Result<Gates> {
    let mut outcomes = vec![checks(job, site, subject).await?];
    if let Some(findings) = subject.task.findings() {
        job.note(format!("running {} again", findings.detector));
        outcomes.push(findings_are_gone(site, subject, findings).await?);
    }
    outcomes.push(protected_paths(site, subject).await?);
    Ok(Gates(outcomes))
}

async fn checks(job: &Assignment, site: &Site, subject: &Subject<'_>) -> Result<Outcome> {
    let report: CheckReport = match subject.task.head_change() {
        Some(change) => site.store.json(&change.check_output).await?,
        None => {
            job.note("running the checks");
            let bench = site.bench(subject.head).await?;
            match bench.set_up().await? {
                Some(failure) => CheckReport { results: vec![failure] },
                None => bench.check().await?,
            }
        }
    };
    let commands: Vec<_> = report.results.iter().map(|result| code_span(&result.command)).collect();
    Ok(match report.failure() {
        Some(failure) => Err(format!(
            "The check {} fails on this commit ({}).\n\n{}",
            code_span(&failure.command),
            failure.exit,
            fenced(&failure.output)
        )),
        None if commands.is_empty() => Ok("No checks ran: none were detected or named.".to_owned()),
        None => Ok(format!("The checks passed on this commit: {}.", commands.join(", "))),
    })
}

async fn findings_are_gone(
    site: &Site,
    subject: &Subject<'_>,
    findings: &Findings,
) -> Result<Outcome> {
    let (detector, wanted) = findings_of(site, findings).await?;
    let name = detector.name();
    let find = async |commit| -> Result<std::result::Result<Vec<Finding>, DetectorError>> {
        let bench = site.bench(commit).await?;
        // If the detector needs what setup failed to install, it says so itself.
        bench.set_up().await?;
        Ok(detector.find(&bench.project).await)
    };
    let after = match find(subject.head).await? {
        Err(error @ DetectorError::Failed { .. }) => {
            return Ok(Err(format!("On this commit, {error}")));
        }
        found => found?,
    };
    let before = if after.is_empty() { Vec::new() } else { find(subject.base).await?? };
    let left = unresolved(&wanted, &before, &after);
    if left.is_empty() {
        let count = plural(wanted.len(), "finding");
        return Ok(Ok(format!(
            "{name} no longer reports the task's {count}, and reports nothing new."
        )));
    }
    let lines = left.iter().map(|Finding { path, line, rule, message, .. }| {
        format!("\n- {} {}: {message}", code_span(&format!("{path}:{line}")), code_span(rule))
    });
    let count = plural(left.len(), "finding");
    Ok(Err(format!(
        "{name} reports {count} that the change should not leave.\n{}",
        lines.collect::<String>()
    )))
}

async fn protected_paths(site: &Site, subject: &Subject<'_>) -> Result<Outcome> {
    let mut changed = Vec::new();
    for file in &subject.diff.files {
        let is_protected =
            file.old_path.iter().chain([&file.path]).any(|path| site.settings.is_protected(path));
        if is_protected && !is_own_task_file(site, subject, file).await? {
            changed.push(code_span(&file.path.to_string_lossy()));
        }
    }
    Ok(match changed.is_empty() {
        true => Ok("No protected path changed.".to_owned()),
        false => Err(format!(
            "Protected paths were changed, and must be put back: {}.",
            changed.join(", ")
        )),
    })
}

/// An audit's task file travels with its fix, and any task's may move to the done folder.
async fn is_own_task_file(site: &Site, subject: &Subject<'_>, file: &FileDiff) -> Result<bool> {
    let (backlog, done) = (&subject.task.identity.path, done_path(&subject.task.identity.path));
    let is_own = |path: &Path| path == Path::new(backlog) || path == Path::new(&done);
    if !file.old_path.iter().chain([&file.path]).all(|path| is_own(path)) {
        return Ok(false);
    }
    let read =
        async |commit, path: &Path| match site.mirror.read_file(commit, path, MAX_BYTES).await {
            Err(GitError::TooLarge { .. }) => Ok(None),
            read => read,
        };
    let resting_place =
        if file.status == FileStatus::Deleted { Path::new(&done) } else { &file.path };
    let Some(now) = read(subject.head, resting_place).await? else { return Ok(false) };
    Ok(now == site.task_text(subject.task).await?.as_bytes()
        || Some(now) == read(subject.base, Path::new(backlog)).await?)
}
