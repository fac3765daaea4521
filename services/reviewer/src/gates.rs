//! The gates: checks that run before the model review, and that no model can overrule.

use std::collections::HashMap;
use std::path::Path;

use hedgerow_context::{
    CheckPurpose, ProgressSink, RepoContext, Result, WatchedFiles, findings_of,
};
use hedgerow_detectors::{DetectorError, Finding, unresolved};
use hedgerow_domain::{AuditFindings, CommitId, Task, detector_display_name, plural};
use hedgerow_formats::{MAX_TASK_FILE_BYTES, code_span, done_path, fenced};
use hedgerow_gates::{ChangedFile, FileContent, GatePolicy, MAX_FILE_BYTES, judge};
use hedgerow_git::{Blob, Diff, FileDiff, FileStatus};
use hedgerow_project::{CheckReport, is_build_product};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::open_checker;

/// How much is read from each side of a change. Files beyond it count as too large.
const MAX_READ_BYTES: u64 = 128 * 1024 * 1024;

/// A task's head commit, with its base and the diff between them.
pub(crate) struct ChangeUnderReview<'a> {
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub base: &'a CommitId,
    pub diff: &'a Diff,
}

/// The fact that a gate established, or the violation that it found.
type GateOutcome = std::result::Result<String, String>;

pub(crate) struct GateResults(Vec<GateOutcome>);

impl GateResults {
    pub(crate) fn passed(&self) -> bool {
        self.0.iter().all(GateOutcome::is_ok)
    }

    pub(crate) fn violations(&self) -> String {
        self.0.iter().filter_map(|outcome| outcome.clone().err()).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn facts_text(&self) -> String {
        let facts: String = self.0.iter().flatten().map(|fact| format!("\n- {fact}")).collect();
        format!("Established without a model:\n{facts}")
    }
}

/// Runs the gates that only read files first. If one fails, those that run programs are skipped.
pub(crate) async fn run(
    job: &ClaimedJob,
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<GateResults> {
    let mut read = contents(context, subject).await?;
    read.push(protected_paths(context, subject).await?);
    let mut gates = GateResults(read);
    // The gardener's run of the checks is recorded, so reading it is free.
    if gates.passed() || subject.task.head_change().is_some() {
        gates.0.insert(0, checks(job, context, subject).await?);
    }
    if let Some(findings) = subject.task.findings().filter(|_| gates.passed()) {
        job.set_activity(format!("running {} again", findings.detector));
        gates.0.splice(1..1, findings_are_gone(context, subject, findings).await?);
    }
    Ok(gates)
}

async fn contents(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<Vec<GateOutcome>> {
    // Skip protected files. They fail their own gate, except the task's file, which the author did
    // not write.
    let files = subject.diff.files.iter().filter(|file| !context.settings.is_protected(&file.path));
    let files: Vec<_> = files.collect();
    let old_paths = files.iter().map(|file| file.old_path.as_deref().unwrap_or(&file.path));
    let before = read(context, subject.base, old_paths.collect()).await?;
    let after = read(context, subject.head, files.iter().map(|file| &*file.path).collect()).await?;
    let changed = files.iter().zip(before).zip(after).map(|((file, before), after)| ChangedFile {
        path: file.path.to_string_lossy().into_owned(),
        old_path: file.old_path.as_ref().map(|path| path.to_string_lossy().into_owned()),
        before,
        after,
        added: file.added,
        removed: file.removed,
    });
    let changed: Vec<_> = changed.collect();

    let text = context.task_text(subject.task).await?;
    let text = subject.task.findings().is_none().then_some(text);
    let changed_lines = context.settings.limits.changed_lines as usize;
    // Parsing a large change must not keep the lease from being renewed.
    let judging = tokio::task::spawn_blocking(move || {
        judge(
            &changed,
            &GatePolicy { trusted_task: text.as_deref(), changed_lines, is_build_product },
        )
    });
    let report =
        judging.await.map_err(|error| JobExit::crash(format!("the gates failed: {error}")))?;
    let violations = report.feedback().into_iter().map(Err);
    Ok(violations.chain(report.facts().into_iter().map(Ok)).collect())
}

/// Each path's content at a commit. A link is not followed: its content is its target's name.
async fn read(
    context: &RepoContext,
    commit: &CommitId,
    paths: Vec<&Path>,
) -> Result<Vec<FileContent>> {
    let tree = context.mirror.list_files(commit, "").await?;
    let tree: HashMap<_, _> = tree.iter().map(|entry| (&*entry.path, entry)).collect();
    let mut budget = MAX_READ_BYTES;
    let (mut contents, mut places, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths {
        contents.push(match tree.get(path) {
            None => FileContent::Absent,
            Some(entry) if entry.size > budget.min(MAX_FILE_BYTES as u64) => FileContent::TooLarge,
            Some(entry) => {
                budget -= entry.size;
                places.push(contents.len());
                blobs.push(Blob { object: entry.object.clone(), size: entry.size });
                FileContent::Bytes(Vec::new())
            }
        });
    }
    let mut fill = |index: usize, bytes| contents[places[index]] = FileContent::Bytes(bytes);
    context.mirror.read_each(&blobs, &mut fill).await?;
    Ok(contents)
}

async fn checks(
    job: &ClaimedJob,
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<GateOutcome> {
    let report: CheckReport = match subject.task.head_change() {
        Some(change) => context.store.json(&change.check_output).await?,
        None => {
            let purpose = CheckPurpose::of(subject.task);
            let mut checker =
                open_checker(context, subject.base, purpose, ProgressSink::Job(job)).await?;
            let report = checker.check(subject.head, &mut WatchedFiles::default()).await?;
            context.masked_checks(report).await?
        }
    };
    let Some(failure) = report.failure() else {
        let commands = Vec::from_iter(report.succeeded().iter().map(|it| code_span(it)));
        let passed = match commands.as_slice() {
            [] => "No check passed on this commit.".to_owned(),
            _ => format!("The checks passed on this commit: {}.", commands.join(", ")),
        };
        let remarks = subject.task.head_change().map_or(report.remarks(), |it| it.remarks.clone());
        return Ok(Ok([vec![passed], remarks].concat().join(" ")));
    };
    Ok(Err(format!(
        "The check {} fails on this commit ({}).\n\n{}",
        code_span(&failure.command),
        failure.exit,
        fenced(&failure.explanation())
    )))
}

/// `None` for a model's finding, which only the model review can judge.
async fn findings_are_gone(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
    findings: &AuditFindings,
) -> Result<Option<GateOutcome>> {
    let (detector, wanted) = findings_of(context, findings).await?;
    let name = detector_display_name(detector.name());
    if !detector.can_judge() {
        return Ok(None);
    }
    let plan = context.plan().await?;
    let find = async |commit| -> Result<std::result::Result<Vec<Finding>, DetectorError>> {
        let slot = context.slot_for_detectors(&plan, commit, ProgressSink::NONE).await?;
        Ok(detector.find(&slot.project).await)
    };
    let after = match find(subject.head).await? {
        Err(error @ DetectorError::Failed { .. }) => {
            return Ok(Some(Err(format!("On this commit, {error}"))));
        }
        found => found?,
    };
    let before = if after.is_empty() { Vec::new() } else { find(subject.base).await?? };
    let left = unresolved(&wanted, &before, &after);
    if left.is_empty() {
        let count = plural(wanted.len(), "finding");
        return Ok(Some(Ok(format!(
            "{name} no longer reports the task's {count}, and reports nothing new."
        ))));
    }
    let lines = left.iter().map(|Finding { path, line, rule, message, .. }| {
        format!("\n- {} {}: {message}", code_span(&format!("{path}:{line}")), code_span(rule))
    });
    let count = plural(left.len(), "finding");
    Ok(Some(Err(format!(
        "{name} reports {count} that the change should not leave.\n{}",
        lines.collect::<String>()
    ))))
}

async fn protected_paths(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
) -> Result<GateOutcome> {
    let mut changed = Vec::new();
    for file in &subject.diff.files {
        let mut paths = file.old_path.iter().chain([&file.path]);
        let is_protected = paths.any(|path| context.settings.is_protected(path));
        if is_protected && !is_own_task_file(context, subject, file).await? {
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

/// Whether the diff only adds the task's own file, or moves it to the done folder.
async fn is_own_task_file(
    context: &RepoContext,
    subject: &ChangeUnderReview<'_>,
    file: &FileDiff,
) -> Result<bool> {
    let (backlog, done) = (&subject.task.identity.path, done_path(&subject.task.identity.path));
    let is_own = |path: &Path| path == Path::new(backlog) || path == Path::new(&done);
    if !file.old_path.iter().chain([&file.path]).all(|path| is_own(path)) {
        return Ok(false);
    }
    let read = |commit, path| context.read_if_small(commit, path, MAX_TASK_FILE_BYTES);
    let final_path = if file.status == FileStatus::Deleted { Path::new(&done) } else { &file.path };
    let Some(now) = read(subject.head, final_path).await? else { return Ok(false) };
    // Compare blob ids, because the stored text has its secrets redacted.
    let text = context.task_text(subject.task).await?;
    Ok(context.store.blob_id(&now) == context.store.blob_id(text)
        || Some(now) == read(subject.base, Path::new(backlog)).await?)
}
