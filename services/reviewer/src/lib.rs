//! The reviewer. It judges one exact commit against its task, first by its evidence and then with a
//! model. It must not write to the branch, or rely on the gardener's workspace.

mod changed_behaviour;
mod checkpoint;
mod criteria;
mod evidence;
mod merge_check;
mod model_review;
mod prompt;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_context::{RepoContext, Result, WorkerContext};
use hedgerow_domain::{CommentSource, Evidence, Grade, JobKind, JobReport, Review, Task};
use hedgerow_formats::one_line;
use hedgerow_publish::publish;
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};
use hedgerow_session::{ResolvedEngine, engine, required_engine};
use hedgerow_settings::ModelRole;

use crate::evidence::ReviewEvidence;
use crate::model_review::ChangeUnderReview;

const MAX_SUMMARY_CHARS: usize = 300;

/// The handler for the reviewer role's jobs.
pub struct Reviewer(pub Arc<WorkerContext>);

#[async_trait]
impl JobHandler for Reviewer {
    async fn run(&self, job: &ClaimedJob) -> std::result::Result<(), JobExit> {
        job.set_activity("fetching");
        let mut context = job.await_remote(self.0.open(job.repo(), job.store())).await?;
        if job.kind() == JobKind::Publish {
            return Ok(publish(job, &context).await?);
        }
        context.allow_editing_ci_for(&job.task()?).await?;
        let limit = context.settings.limits.review_timeout;
        if job.kind() == JobKind::CheckMerge {
            let check = merge_check::check_merge(job, &mut context);
            return job.with_timeout(limit, "limits.review_timeout", check).await;
        }
        job.with_timeout(limit, "limits.review_timeout", review(job, &mut context)).await
    }
}

async fn review(job: &ClaimedJob, context: &mut RepoContext) -> Result<()> {
    context.stop_if_branch_changed(job).await?;
    context.wait_for_lost_file(job).await?;
    let task = job.task()?;
    let head = task.commit().ok_or_else(|| JobExit::crash("there is no commit to review"))?.clone();
    let base = context.base_of(&head).await?;
    let known = evidence::on_record(context, &task, (&head, &base)).await;
    // Wait for a model before any work is done.
    reader_for(context, &task, known.as_ref().map(|known| &known.evidence))?;
    if checkpoint::latest(&task).is_none() {
        job.report(JobReport::Resumed).await?;
    }
    let (verdict, evidence) =
        match context.oversize(&base, &context.mirror.tree_of(&head).await?).await? {
            Some(refusal) => (ReviewResult::without_model(false, refusal.text), None),
            None => {
                let found = match known {
                    Some(known) => known,
                    None => Box::pin(evidence::gather(job, context, &task, (&head, &base))).await?,
                };
                (judge(job, context, &task, &found).await?, Some(found.record))
            }
        };

    // A verdict belongs to one commit, and someone may have pushed meanwhile.
    context.refresh().await?;
    context.stop_if_branch_changed(job).await?;
    let ReviewResult { passed, summary, text, model } = verdict;
    let text = context.store.put_blob(&text).await?;
    let review = Review { commit: head, passed, summary, text, model, evidence };
    Ok(job.finish(JobReport::Reviewed(review)).await?)
}

struct ReviewResult {
    passed: bool,
    summary: String,
    text: String,
    model: Option<String>,
}

impl ReviewResult {
    fn without_model(passed: bool, text: String) -> Self {
        Self { passed, summary: summary_of(&text), text, model: None }
    }
}

/// The engine that reads the change. `None` if the change can pass without one. The job waits if
/// one is needed and none is set.
fn reader_for(
    context: &RepoContext,
    task: &Task,
    evidence: Option<&Evidence>,
) -> Result<Option<ResolvedEngine>> {
    let required = |why: &str| required_engine(context, ModelRole::Reviewer, why).map(Some);
    let is_replay = task.review_before_replay().is_some();
    let is_models_pass = |note: &CommentSource| matches!(note, CommentSource::Review { review, .. } if review.passed && review.model.is_some());
    if is_replay && task.notes.iter().any(is_models_pass) {
        return Ok(None);
    }
    if !is_replay && !task.is_autofix_only() {
        return required("Reviewing this change needs a model.");
    }
    match evidence.filter(|evidence| !evidence.is_enough_without_model()) {
        Some(evidence) => required(&format!(
            "The evidence does not show that the linter's own fix is safe. {}. So reviewing it \
             needs a model.",
            evidence.headline().trim_end_matches('.')
        )),
        None if is_replay => Ok(None),
        None => engine(context, ModelRole::Reviewer),
    }
}

async fn judge(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    ReviewEvidence { evidence, feedback, .. }: &ReviewEvidence,
) -> Result<ReviewResult> {
    if evidence.grade == Grade::Failed {
        return Ok(ReviewResult::without_model(false, feedback.clone()));
    }
    let Some(engine) = reader_for(context, task, Some(evidence))? else {
        let text = match task.review_before_replay() {
            Some(_) => {
                "This change had passed review, and applied whole to the rewritten history. No \
                 model read it again."
            }
            None if evidence.facts.proof.is_some() => {
                "hedgerow made this change by rule, and it passes the checks. No model wrote or \
                 read it."
            }
            None if evidence.facts.is_inert => {
                "The linter's own fix cannot change behaviour, and passes the checks and a second \
                 run of the linter. No model read it."
            }
            None => {
                "The linter's own fix passes the checks and a second run of the linter. No model \
                 read it."
            }
        };
        return Ok(ReviewResult::without_model(true, text.to_owned()));
    };
    let (head, model) = (&evidence.facts.commit, Some(engine.name()));
    let diff = &context.masked_diff(&evidence.facts.base, head).await?;
    let subject = ChangeUnderReview { task, head, diff, evidence };
    let (passed, words, text) =
        Box::pin(model_review::judge(job, context, engine, &subject)).await?;
    Ok(ReviewResult { passed, summary: summary_of(&words), text, model })
}

/// The first line that has words and is not just a heading.
fn summary_of(review: &str) -> String {
    let mut lines =
        review.lines().map(str::trim).filter(|line| line.chars().any(char::is_alphanumeric));
    let line = lines.clone().find(|line| !line.starts_with(['#', '`']) || line.contains(". "));
    let line = line.or(lines.next()).unwrap_or("The review gives no reason.");
    one_line(line.trim_start_matches(['#', '-', '*', ' ']).trim_end_matches('*'), MAX_SUMMARY_CHARS)
}
