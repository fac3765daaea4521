//! The publish job, which the gardener and the reviewer share. It owns the text of a task's pull
//! request and comments, and makes the forge match the task's state. It must not know which forge
//! that is, or decide anything about the task.

mod body;
mod comments;
mod evidence;
mod headings;
mod issue;
mod notes;
mod reviewers;
mod stored;

pub use body::SIGN_OFF;
use hedgerow_context::{JobFuture, RepoContext};
use hedgerow_domain::{JobReport, LABELS, PullRequest};
use hedgerow_forge::{DesiredPullRequest, ForgeItem, LateWriteGuard};
use hedgerow_runtime::ClaimedJob;

pub use self::headings::quotation;
pub use self::issue::{issue_question_key, origin_item};
pub use self::notes::comment_key;
use self::stored::StoredPullRequest;

/// Creates or updates the task's pull request, and finishes the job. It is safe to repeat.
pub fn publish<'a>(job: &'a ClaimedJob, context: &'a RepoContext) -> JobFuture<'a, ()> {
    Box::pin(async move {
        let task = job.task()?;
        if let Some(item) = origin_item(&task).filter(|_| task.head.is_none()) {
            return issue::publish(job, context, item).await;
        }
        job.set_activity("updating the pull request");
        let (store, settings) = (job.store(), &context.settings.pull_request);
        let mut comment_ids =
            task.pull.as_ref().map(|pull| pull.comments.clone()).unwrap_or_default();
        let replies = notes::replies(context, &task, comment_ids.len());
        let mut comments = notes::comments(context, &task, comment_ids.len()).await?;
        for comment in &comments {
            comment_ids.push(store.put_blob(&comment.body).await?);
        }
        comments.retain(|comment| !comment.body.is_empty());
        if task.is_closed() {
            let pull = task.pull.clone().map(|pull| PullRequest { comments: comment_ids, ..pull });
            if let Some(pull) = &pull {
                context.forge.comment_on_issue(ForgeItem::Pull(pull.number), &comments).await?;
            }
            return Ok(job.finish(JobReport::Published(pull)).await?);
        }

        let body = body::describe(context, &task).await?;
        let body_id = store.put_blob(&body).await?;
        let mut labels = settings.labels.clone();
        labels.extend(task.label().map(str::to_owned));

        let desired = DesiredPullRequest {
            branch: task.branch(),
            base: context.refs.default_branch.clone(),
            number: task.pull.as_ref().map(|pull| pull.number),
            serial: task.serial,
            title: body::title(context, &task).await?,
            body,
            rewrite: !task.began_elsewhere
                && task.pull.as_ref().is_none_or(|pull| pull.body != body_id),
            draft: task.wants_draft(),
            labels: labels.clone(),
            unwanted_labels: unwanted_labels(&labels),
            comments,
            replies,
            reviewers: reviewers::of(context, &task).await?,
            closed: task.wants_closing(),
            status: evidence::status(&task, store.redactor()),
        };
        // A commit that was pushed after the review must not be marked ready.
        let lost_its_branch =
            desired.number.is_none() && !context.refs.branches.contains_key(&desired.branch);
        if !desired.closed && (lost_its_branch || !desired.draft) {
            context.stop_if_branch_changed(job).await?;
        }
        let (store, repo, earlier) = (store.clone(), context.repo.clone(), desired.clone());
        let record = StoredPullRequest { store, task: task.id.clone(), repo, earlier };
        let guard = LateWriteGuard::new(context.forge.clone(), record);
        let pull = context.forge.publish(&desired).await?.map(|published| PullRequest {
            number: published.number,
            url: published.url,
            draft: desired.draft,
            labels,
            body: body_id,
            comments: comment_ids,
        });
        let reported = job.finish(JobReport::Published(pull)).await;
        if job.task()?.unpublished.is_none() {
            guard.disarm();
        }
        Ok(reported?)
    })
}

fn unwanted_labels(desired: &[String]) -> Vec<String> {
    LABELS.into_iter().map(str::to_owned).filter(|label| !desired.contains(label)).collect()
}
