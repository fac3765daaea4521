//! Files one task each time that a writer starts an issue.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    BRANCH_PREFIX, Command, ForgeObservation, IssueOrigin, ParsedTask, Task, TaskCommand, TaskId,
    TaskKey, TaskOrigin, TaskSpec, UserCommand,
};
use hedgerow_forge::{AuthorRole, DesiredComment, ForgeItem, IssueDiscussion, IssueStart, Post};
use hedgerow_formats::{SlashCommand, TaskFile, escape_line};
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::TaskLookup;

use super::pinned_text::PinnedText;
use super::{command_in, has_heard};
use crate::backlog::{redacted, spec_of};
use crate::deferred_error::DeferredError;
use crate::poll_pull_requests::send_observation;
use crate::task_index::{TaskIndex, is_unmerged_work_on};

pub(super) async fn start_all(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    on_pulls: &mut Vec<IssueStart>,
    deferred: &mut DeferredError,
) -> Result<()> {
    let mut starts = context.forge.started_issues(&context.settings.issues.label, &[]).await?;
    on_pulls.extend(starts.extract_if(.., |start| start.is_on_pull));
    let branches = context.refs.branches.keys().filter_map(|it| it.strip_prefix(BRANCH_PREFIX));
    let numbers =
        starts.iter().map(|start| start.number).chain(branches.filter_map(issue_named_by));
    let names = Vec::from_iter(numbers.map(|number| format!("issue-{number}")));
    index.include(TaskLookup::NamedLike(&names)).await?;
    resume_open_pulls(job, context, index, &starts).await?;
    for start in &starts {
        let outcome = consider(job, context, index, start).await;
        deferred.defer(&format!("issue {}", start.number), outcome)?;
    }
    Ok(())
}

async fn consider(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    start: &IssueStart,
) -> Result<()> {
    if index.unreadable.iter().any(|name| issue_named_by(name) == Some(start.number)) {
        return Ok(());
    }
    let earlier = index.tasks.iter().filter(|task| issue_of(task) == Some(start.number));
    // The forge falls back to an older start when the latest is deleted or gets too old.
    let has_handled = |task: &Task| {
        has_heard(task, &start.id) || task.issue().is_some_and(|issue| start.at <= issue.started_at)
    };
    if earlier.clone().any(has_handled) {
        return Ok(());
    }
    // This same poll may have ended the latest task, or told it of this start.
    let latest = match earlier.clone().next_back() {
        Some(task) => Some(context.store.task(&task.id).await?),
        None => None,
    };
    if latest.as_ref().is_some_and(has_handled) {
        return Ok(());
    }
    let Some(issue) = context.forge.issue_discussion(ForgeItem::Issue(start.number)).await? else {
        return Ok(());
    };
    if let Some(task) = latest.filter(|task| !task.is_over()) {
        return retry_for_label(job, context, &task, &issue, start).await;
    }
    let withdraws =
        |post: &Post| post.created_at > start.at && command_in(post) == Some(SlashCommand::Cancel);
    if !issue.is_open || issue.comments.iter().any(withdraws) {
        return Ok(());
    }
    if is_edited_by_stranger(context, &issue, start).await? {
        return ask_to_start_again(context, start).await;
    }
    let name = index.take_name(context, &format!("issue-{}", start.number), None).await?;
    let spec = spec_from(context, PinnedText::of(&issue, start)).await?;
    let identity = identity(context, &name, &issue, start);
    let file = TaskCommand::File { identity, reading: ParsedTask::Valid(spec) };
    Ok(job.execute([Command::task(&TaskId::of(job.repo(), &name), file)]).await?)
}

/// Labelling the issue again retries a task that is stuck, and never starts a second one.
async fn retry_for_label(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    issue: &IssueDiscussion,
    start: &IssueStart,
) -> Result<()> {
    // A comment is left to `follow`, which passes its text on.
    if issue.comments.iter().any(|post| post.id == start.id) {
        return Ok(());
    }
    let observation = ForgeObservation::UserCommand {
        id: start.id.clone(),
        by: start.by.clone(),
        user_command: UserCommand::Retry { limits: context.limits(), note: None },
        also_heard: Vec::new(),
    };
    send_observation(job, task, observation).await
}

/// Takes over the open pull requests that an earlier store made for issues.
async fn resume_open_pulls(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    starts: &[IssueStart],
) -> Result<()> {
    for (branch, head) in &context.refs.branches {
        let name = branch.strip_prefix(BRANCH_PREFIX).unwrap_or_default();
        let Some(number) = issue_named_by(name) else { continue };
        let is_in_the_way = |task: &Task| {
            task.name() == name || (issue_of(task) == Some(number) && !task.is_over())
        };
        if index.tasks.iter().any(is_in_the_way)
            || index.unreadable.contains(name)
            || !is_unmerged_work_on(context, head, name).await?
        {
            continue;
        }
        let pulls = context.forge.open_pulls(branch).await?;
        let Some(pull) = pulls.into_iter().find(|pull| pull.branch == *branch) else { continue };
        let Some(mut issue) = context.forge.issue_discussion(ForgeItem::Issue(number)).await?
        else {
            continue;
        };
        // If the start is no longer known, nothing that strangers added to the issue is used.
        let start = starts.iter().find(|start| start.number == number).cloned();
        let start = start.unwrap_or_else(|| IssueStart {
            number,
            id: format!("pull-{}", pull.number),
            by: pull.author,
            at: issue.report.created_at,
            is_on_pull: false,
        });
        if is_edited_by_stranger(context, &issue, &start).await? {
            issue.title.clear();
            issue.report.body =
                "(Left out, because it was edited after the work began.)".to_owned();
        }
        let adopt = TaskCommand::Adopt {
            identity: identity(context, name, &issue, &start),
            brief: spec_from(context, PinnedText::of(&issue, &start)).await?,
            head: context.head_of(head).await?,
            limits: context.limits(),
        };
        let id = TaskId::of(job.repo(), name);
        job.execute([Command::task(&id, adopt)]).await?;
        index.reserve(name);
        index.tasks.push(context.store.task(&id).await?);
    }
    Ok(())
}

/// The forge does not say who edited it, so any edit to a stranger's issue counts.
async fn is_edited_by_stranger(
    context: &RepoContext,
    issue: &IssueDiscussion,
    start: &IssueStart,
) -> Result<bool> {
    Ok(issue.report.role != AuthorRole::Writer
        && context.forge.issue_edited_at(start.number).await? > Some(start.at))
}

async fn ask_to_start_again(context: &RepoContext, start: &IssueStart) -> Result<()> {
    let body = format!(
        "This issue was edited after {} asked hedgerow to work on it, so nothing was started. To \
         start with its present text, someone with write access can comment `/hedgerow fix`.",
        escape_line(&start.by)
    );
    let comment =
        DesiredComment { key: format!("edited-after-{}", start.id), body, on_lines: None };
    Ok(context.forge.comment_on_issue(ForgeItem::Issue(start.number), &[comment]).await?)
}

fn identity(
    context: &RepoContext,
    name: &str,
    issue: &IssueDiscussion,
    start: &IssueStart,
) -> TaskKey {
    let commands = issue.comments.iter().filter(|post| command_in(post).is_some());
    let commands = commands.map(|post| post.id.clone()).filter(|id| *id != start.id);
    let origin = TaskOrigin::Issue(IssueOrigin {
        number: start.number,
        url: issue.url.clone(),
        author: issue.report.author.clone(),
        started_by: start.by.clone(),
        started_at: start.at,
        is_bug: issue.labels.iter().any(|label| is_bug_label(label)),
        heard: commands.chain([start.id.clone()]).collect(),
    });
    TaskKey { repo: context.repo.clone(), name: name.to_owned(), path: String::new(), origin }
}

async fn spec_from(context: &RepoContext, pinned: PinnedText) -> Result<TaskSpec> {
    let store = &context.store;
    // An issue was not written as a task file. If it is not a valid one, it is still worked on.
    let parsed = TaskFile::parse("", pinned.instructions.as_bytes()).ok();
    let parsed = parsed.map(|file| spec_of(store, &file));
    let (steps, files, priority) =
        parsed.map(|spec| (spec.steps, spec.files, spec.priority)).unwrap_or_default();
    let instructions = match pinned.has_reports {
        true => Some(store.put_blob(&pinned.instructions).await?),
        false => None,
    };
    let (title, text) = (redacted(store, &pinned.title), store.put_blob(&pinned.text).await?);
    Ok(TaskSpec { title, text, instructions, steps, files, priority })
}

fn issue_of(task: &Task) -> Option<u64> {
    task.issue().map(|issue| issue.number)
}

/// The issue's number in a task's name, which is `issue-12` or `issue-12-2`.
fn issue_named_by(name: &str) -> Option<u64> {
    let rest = name.strip_prefix("issue-")?;
    let (number, attempt) = rest.split_once('-').unwrap_or((rest, "1"));
    attempt.parse::<u64>().and(number.parse()).ok()
}

fn is_bug_label(label: &str) -> bool {
    let label = label.to_lowercase();
    let words = Vec::from_iter(label.split(|c: char| !c.is_alphanumeric()));
    let is_bug = |word: &&str| ["bug", "defect", "regression", "crash"].contains(word);
    words.iter().any(is_bug) && !words.contains(&"not")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bug_labels_are_recognised_in_their_usual_spellings() {
        assert!(["bug", "Kind/Bug", "C-bug", "type: regression"].into_iter().all(is_bug_label));
        assert!(!["debugger", "not a bug", "enhancement"].into_iter().any(is_bug_label));
    }
}
