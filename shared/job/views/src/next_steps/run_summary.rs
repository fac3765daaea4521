//! The notes and next steps that `audit` and `run` print when they end.

use std::collections::BTreeSet;

use anyhow::Result;
use hedgerow_domain::{AuditOutcome, BaselineSummary, Repo, RepoId, Status, plural};
use hedgerow_formats::{BACKLOG_DIR, strip_control};
use hedgerow_store::{Store, TaskFilter};

use super::{Pauses, explain_with, how_to_merge, how_to_restart, quoted, run_command};
use crate::organisations::repositories;

/// Notes on what an audit could not do.
pub fn audit_notes(outcome: &AuditOutcome) -> Vec<String> {
    let mut lines: Vec<_> = outcome
        .failures
        .iter()
        .map(|failure| format!("The audit is incomplete: {}", strip_control(failure)))
        .collect();
    if outcome.need_model > 0 {
        let findings = plural(outcome.need_model, "more finding");
        lines.push(format!("{findings} would take a model to fix. Name one with --model."));
    }
    lines
}

/// It gives no details, because the output of a scheduled job may be public.
fn vulnerability_note(outcome: &AuditOutcome) -> Option<String> {
    let count = match outcome.searches.iter().map(|it| it.vulnerabilities.len()).sum() {
        0 => return None,
        1 => "1 possible vulnerability".to_owned(),
        count => format!("{count} possible vulnerabilities"),
    };
    Some(format!("The audit knows of {count}. See `hedgerow audit` or the dashboard."))
}

fn baseline_notes(baseline: &BaselineSummary) -> Vec<String> {
    let (commit, mut lines) = (baseline.commit.short(), Vec::new());
    if baseline.failed > 0 {
        lines.push(format!(
            "Failing on the default branch, at {commit}: {}.",
            plural(baseline.failed, "test")
        ));
        lines.extend(baseline.failing.iter().map(|test| format!("  {}", strip_control(test))));
        let more = baseline.failed.saturating_sub(baseline.failing.len());
        lines.extend((more > 0).then(|| format!("  and {more} more")));
    }
    if !baseline.problems.is_empty() {
        lines.push(format!("Checks that do not pass on the default branch, at {commit}:"));
        lines.extend(
            baseline.problems.iter().map(|problem| format!("  {}", strip_control(problem))),
        );
    }
    lines
}

/// The closing lines of a `run` on several repositories, for each that has something for a person.
/// `waiting` are those with a task that has.
pub async fn after_run_on_many(
    store: &Store,
    repos: &[Repo],
    waiting: &BTreeSet<&RepoId>,
    flags: &[String],
) -> Result<Vec<String>> {
    let (audits, pauses) = (store.audits().await?, Pauses::read(store).await?);
    let (mut lines, mut others) = (Vec::new(), 0_usize);
    for repo in repos {
        let has_audit_news = audits.get(&repo.id).is_some_and(|audit| {
            let has_notes = audit
                .outcome
                .as_ref()
                .is_some_and(|it| !audit_notes(it).is_empty() || vulnerability_note(it).is_some());
            has_notes || audit.proposal.is_some() || audit.trouble.is_some()
        });
        let is_held_up = repo.trouble.is_some()
            || repo.stopped.is_some()
            || pauses.reason_for_repo(&repo.id).is_some();
        if waiting.contains(&repo.id) || has_audit_news || is_held_up {
            lines.push(format!("\n{}:", repo.address()));
            let own = after_run(store, &repo.id, flags).await?.into_iter();
            lines.extend(own.filter(|line| !line.is_empty()).map(|line| format!("  {line}")));
        } else {
            others += 1;
        }
    }
    if others > 0 {
        lines.push(format!("\nNothing needs a person in {}.", repositories(others)));
    }
    Ok(lines)
}

/// The closing lines of a `run` that was given `flags`.
pub async fn after_run(store: &Store, id: &RepoId, flags: &[String]) -> Result<Vec<String>> {
    let (repo, audit) = (store.repo(id).await?, store.audit(id).await?);
    let tasks = store.tasks(TaskFilter { repo: Some(id), ..TaskFilter::default() }).await?;
    let with = |status| tasks.iter().flatten().filter(move |task| task.status() == status);
    let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}"));

    let pauses = Pauses::read(store).await?;
    let mut notes: Vec<_> = pauses.reason_for_repo(id).into_iter().collect();
    notes.extend(
        repo.stopped.iter().flat_map(|why| [strip_control(why), how_to_restart(repo.address())]),
    );
    notes.extend(
        repo.trouble
            .iter()
            .map(|trouble| format!("The repository was not read in full. {}", trouble.reason)),
    );
    notes
        .extend(audit.trouble.iter().map(|trouble| format!("The audit did not finish. {trouble}")));
    notes.extend(audit.outcome.iter().flat_map(audit_notes));
    notes.extend(audit.outcome.iter().filter_map(vulnerability_note));
    if tasks.is_empty() && notes.is_empty() && audit.outcome.is_some() && !audit.running {
        notes.push(format!(
            "Nothing to do: the audit proposed nothing, and no task is committed in {BACKLOG_DIR}/."
        ));
    }
    notes.extend(repo.build.baseline.iter().flat_map(baseline_notes));
    let mut paragraphs = vec![notes];

    if let Some(proposal) = &audit.proposal
        && let Some(opened) = &proposal.opened
    {
        let heading = format!(
            "Next: approve the {} that the audit proposed.",
            plural(proposal.tasks.len(), "task")
        );
        paragraphs.push(
            [heading]
                .into_iter()
                .chain(indented(how_to_merge(&repo, &proposal.branch, opened.url.as_ref())))
                .collect(),
        );
    }
    if let Some(first) = with(Status::Ready).next() {
        let heading = match with(Status::Ready).count() {
            1 => format!("Next: {} is ready.", first.name()),
            count => format!("Next: {count} branches are ready. The first is {}.", first.name()),
        };
        let mut steps = vec![format!("Read:   hedgerow show {}", quoted(first.name()))];
        steps.extend(explain_with(store, first, (&repo, &pauses), flags).await?.1);
        let effect = if first.has_file() {
            "moves its task file out of the backlog"
        } else {
            "records the merge"
        };
        steps.push(format!("Then:   {}   ({effect})", run_command(repo.address(), flags)));
        paragraphs.push([heading].into_iter().chain(indented(steps)).collect());
    }
    if let Some(first) =
        [Status::Escalated, Status::Invalid, Status::Waiting].into_iter().flat_map(with).next()
    {
        let heading = format!("{} is {}:", first.name(), first.status());
        let question = first.question.as_ref().and(first.reason()).unwrap_or_default();
        paragraphs.push(
            [heading]
                .into_iter()
                .chain(indented(strip_control(&question).lines().map(String::from).collect()))
                .chain(indented(explain_with(store, first, (&repo, &pauses), flags).await?.1))
                .collect(),
        );
    }
    let spaced = paragraphs
        .into_iter()
        .filter(|lines| !lines.is_empty())
        .flat_map(|lines| [vec![String::new()], lines]);
    Ok(spaced.flatten().skip(usize::from(tasks.is_empty())).collect())
}
