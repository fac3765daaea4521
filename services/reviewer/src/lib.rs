//! The reviewer. It judges one exact commit against its task, first with the gates and then with a
//! model. It must not write to the branch, or rely on the gardener's workspace.

mod criteria;
mod gates;
mod model_review;
mod prompt;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_context::{RepoContext, Result, WorkerContext};
use hedgerow_domain::{JobKind, JobReport, Review};
use hedgerow_formats::one_line;
use hedgerow_publish::publish;
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};
use hedgerow_session::{ResolvedEngine, engine, required_engine};
use hedgerow_settings::ModelRole;

use crate::gates::ChangeUnderReview;

const MAX_SUMMARY_CHARS: usize = 300;

/// The handler for the reviewer role's jobs.
pub struct Reviewer(pub Arc<WorkerContext>);

#[async_trait]
impl JobHandler for Reviewer {
    async fn run(&self, job: &ClaimedJob) -> std::result::Result<(), JobExit> {
        job.set_activity("fetching");
        let mut context = self.0.open(job.repo(), job.store()).await?;
        if job.kind() == JobKind::Publish {
            return Ok(publish(job, &context).await?);
        }
        let limit = context.settings.limits.review_timeout;
        job.with_timeout(limit, "limits.review_timeout", review(job, &mut context)).await
    }
}

async fn review(job: &ClaimedJob, context: &mut RepoContext) -> Result<()> {
    context.stop_if_branch_changed(job).await?;
    context.wait_for_lost_file(job).await?;
    let task = job.task()?;
    let engine = match task.is_autofix_only() {
        _ if task.review_before_replay().is_some() => None,
        true => engine(context, ModelRole::Reviewer)?,
        false => Some(required_engine(
            context,
            ModelRole::Reviewer,
            "Reviewing this change needs a model.",
        )?),
    };
    if task.progress.attempt.checkpoint.is_none() {
        job.report(JobReport::Resumed).await?;
    }
    let head = task.commit().ok_or_else(|| JobExit::crash("there is no commit to review"))?.clone();
    let base = context.base_of(&head).await?;
    let verdict = match context.oversize(&base, &context.mirror.tree_of(&head).await?).await? {
        Some(refusal) => ReviewResult::by_gates(false, refusal.text),
        None => {
            let diff = context.masked_diff(&base, &head).await?;
            let subject = ChangeUnderReview { task: &task, head: &head, base: &base, diff: &diff };
            judge(job, context, engine, &subject).await?
        }
    };

    // A verdict belongs to one commit, and someone may have pushed meanwhile.
    context.refresh().await?;
    context.stop_if_branch_changed(job).await?;
    let ReviewResult { passed, summary, text, model } = verdict;
    let text = context.store.put_blob(&text).await?;
    let review = Review { commit: head, passed, summary, text, model };
    Ok(job.finish(JobReport::Reviewed(review)).await?)
}

struct ReviewResult {
    passed: bool,
    summary: String,
    text: String,
    model: Option<String>,
}

impl ReviewResult {
    fn by_gates(passed: bool, text: String) -> Self {
        Self { passed, summary: summary_of(&text), text, model: None }
    }
}

async fn judge(
    job: &ClaimedJob,
    context: &RepoContext,
    engine: Option<ResolvedEngine>,
    subject: &ChangeUnderReview<'_>,
) -> Result<ReviewResult> {
    let gates = gates::run(job, context, subject).await?;
    Ok(match engine {
        _ if !gates.passed() => ReviewResult::by_gates(false, gates.violations()),
        None if subject.task.review_before_replay().is_some() => {
            let text = "This change had passed review, and applied whole to the rewritten history. \
                        No model read it again.";
            ReviewResult::by_gates(true, format!("{text}\n\n{}", gates.facts_text()))
        }
        None => {
            let text = "The linter's own fix passes the checks and a second run of the linter. \
                        No model read it.";
            ReviewResult::by_gates(true, format!("{text}\n\n{}", gates.facts_text()))
        }
        Some(engine) => {
            let model = Some(engine.name());
            let (passed, words, text) =
                model_review::judge(job, context, engine, subject, &gates).await?;
            ReviewResult { passed, summary: summary_of(&words), text, model }
        }
    })
}

/// The first line that has words and is not just a heading.
fn summary_of(review: &str) -> String {
    let mut lines =
        review.lines().map(str::trim).filter(|line| line.chars().any(char::is_alphanumeric));
    let line = lines.clone().find(|line| !line.starts_with(['#', '`']) || line.contains(". "));
    let line = line.or(lines.next()).unwrap_or("The review gives no reason.");
    one_line(line.trim_start_matches(['#', '-', '*', ' ']).trim_end_matches('*'), MAX_SUMMARY_CHARS)
}
