//! The reviewer: judges one exact commit against its task, first by gates and then by a model.

mod criteria;
mod gates;
mod prompt;
mod reading;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_domain::{JobKind, Report, Review};
use hedgerow_formats::one_line;
use hedgerow_runtime::{Assignment, Handler, Stop};
use hedgerow_settings::Role;
use hedgerow_site::{Grounds, Result, Site, commit_of, publish, sha_of};

use crate::gates::Subject;

const MAX_SUMMARY_CHARS: usize = 300;

pub struct Reviewer(pub Arc<Grounds>);

#[async_trait]
impl Handler for Reviewer {
    async fn run(&self, job: &Assignment) -> std::result::Result<(), Stop> {
        job.note("fetching");
        let mut site = self.0.open(job.repo(), job.store()).await?;
        if job.kind() == JobKind::Publish {
            return Ok(publish(job, &site).await?);
        }
        let limit = site.settings.limits.review_timeout;
        job.within(limit, "limits.review_timeout", review(job, &mut site)).await
    }
}

async fn review(job: &Assignment, site: &mut Site) -> Result<()> {
    site.yield_to_people(job).await?;
    site.wait_for_lost_file(job).await?;
    let task = job.task()?;
    let engine = match task.is_linters_work() {
        _ if task.earlier_pass().is_some() => None,
        true => site.engine(Role::Reviewer)?,
        false => {
            Some(site.required_engine(Role::Reviewer, "Reviewing this change needs a model.")?)
        }
    };
    if task.progress.attempt.checkpoint.is_none() {
        job.report(Report::Resumed).await?;
    }
    let head =
        commit_of(task.commit().ok_or_else(|| Stop::crash("there is no commit to review"))?)?;
    let base = site.base_of(&head).await?;
    let diff = site.mirror.diff(&base, &head).await?;
    let subject = Subject { task: &task, head: &head, base: &base, diff: &diff };

    let gates = gates::run(job, site, &subject).await?;
    let (passed, text, model) = match engine {
        _ if !gates.passed() => (false, gates.objections(), None),
        None if task.earlier_pass().is_some() => {
            let text = "This change had passed review, and applied whole to the rewritten history. \
                        No model read it again.";
            (true, format!("{text}\n\n{}", gates.proof()), None)
        }
        None => {
            let text = "The linter's own fix passes the checks and a second run of the linter. \
                        No model read it.";
            (true, format!("{text}\n\n{}", gates.proof()), None)
        }
        Some(engine) => {
            let name = engine.name();
            let (passed, text) = reading::judge(job, site, engine, &subject, &gates).await?;
            (passed, text, Some(name))
        }
    };

    // A verdict belongs to one commit, and someone may have pushed meanwhile.
    site.refresh().await?;
    site.yield_to_people(job).await?;
    let (summary, text) = (summary_of(&text), site.store.put_blob(&text).await?);
    Ok(job
        .report(Report::Judged(Review { commit: sha_of(&head), passed, summary, text, model }))
        .await?)
}

/// The first line that says something, and is not just a heading.
fn summary_of(review: &str) -> String {
    let mut lines =
        review.lines().map(str::trim).filter(|line| line.chars().any(char::is_alphanumeric));
    let line = lines.clone().find(|line| !line.starts_with(['#', '`']) || line.contains(". "));
    let line = line.or(lines.next()).unwrap_or("The review gives no reason.");
    one_line(line.trim_start_matches(['#', '-', '*', ' ']).trim_end_matches('*'), MAX_SUMMARY_CHARS)
}
