//! Checks a change merged with the default branch's head.

use hedgerow_context::{Checker, JobFuture, Result};
use hedgerow_domain::{CommitId, MergeTrial};
use hedgerow_formats::{code_span, fenced, is_in_task_folder, one_line};
use hedgerow_git::CommitIdentity;
use hedgerow_project::{CheckResult, name_list};

/// Merges `head` with the default branch's head, and runs the checks on the result. The text
/// explains each failure in full.
pub fn try_merge<'a>(
    checker: &'a mut Checker<'_>,
    head: &'a CommitId,
) -> JobFuture<'a, (MergeTrial, String)> {
    Box::pin(async move {
        let context = checker.slot.context;
        let (mirror, tip) = (&context.mirror, context.refs.tip.clone());
        let merge = mirror.merge(head, &tip).await?;
        let conflicts = merge.conflicted.iter().map(|path| path.to_string_lossy().into_owned());
        let mut trial = MergeTrial { tip, conflicts: conflicts.collect(), failed: Vec::new() };
        if !trial.conflicts.is_empty() {
            return Ok((trial, String::new()));
        }
        let default = &context.refs.default_branch;
        checker.slot.progress.set_activity(format!("checking the merge with {default}"));
        let (parents, identity) = ([head.clone(), trial.tip.clone()], CommitIdentity::default());
        let merged = mirror.commit(&merge.tree, &parents, "Merge", &identity).await?;
        let report =
            context.masked_checks(checker.merge_failures(&merged, &trial.tip).await?).await?;
        trial.failed = report.results.iter().map(failure_line).collect();
        let place = format!("once {} is merged in", code_span(default));
        let texts = report.results.iter().map(|failure| failure_text(failure, &place));
        Ok((trial, Vec::from_iter(texts).join("\n\n")))
    })
}

/// Whether the default branch has changed since the checker's base, other than in its tasks.
pub(crate) async fn has_moved(checker: &Checker<'_>) -> Result<bool> {
    let context = checker.slot.context;
    let (mirror, tip) = (&context.mirror, &context.refs.tip);
    if checker.base == *tip {
        return Ok(false);
    }
    let (base, tip) = (mirror.tree_of(&checker.base).await?, mirror.tree_of(tip).await?);
    let changed = mirror.changed_paths(&base, &tip).await?;
    Ok(changed.iter().any(|path| !is_in_task_folder(path)))
}

/// One line of Markdown on a check that failed.
pub(crate) fn failure_line(failure: &CheckResult) -> String {
    let span = |text: &str| code_span(&one_line(text, 200));
    let tests = failure.newly_failing();
    let why = tests.first().and_then(|test| test.message.as_deref()?.lines().next());
    let why = why.or(failure.likely_error_line()).map(|line| format!(", with {}", span(line)));
    let place = match tests.as_slice() {
        [] => format!("({})", failure.exit),
        tests => format!("in {}", name_list(tests.iter().map(|test| &test.id), 3)),
    };
    format!("{} fails {place}{}", span(&failure.command), why.unwrap_or_default())
}

pub(crate) fn failure_text(failure: &CheckResult, place: &str) -> String {
    let (command, explanation) =
        (code_span(&failure.command), fenced(&failure.short_explanation()));
    format!("The check {command} fails {place} ({}).\n\n{explanation}", failure.exit)
}
