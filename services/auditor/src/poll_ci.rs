//! Records what CI says about a task's commit.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeRequest, ChangeRequestSource, Task};
use hedgerow_formats::shorten;

use crate::poll_pull_requests::rework;

const MAX_CHECK_CHARS: usize = 12_000;

pub(crate) async fn failing_ci(
    context: &RepoContext,
    task: &Task,
) -> Result<Option<ChangeRequest>> {
    let Some(head) = task.head.as_ref().filter(|_| task.limits.ci_repairs > 0) else {
        return Ok(None);
    };
    let mut failed = context.forge.failed_checks(&head.commit).await?;
    let ignored = &context.settings.pull_request.ignore_ci;
    failed.retain(|check| !ignored.iter().any(|name| name.eq_ignore_ascii_case(&check.name)));
    // Ignore checks that also fail on the base. CI may test the branch as it is, or merged with the
    // newest base.
    for base in [head.base.clone(), context.refs.tip.clone()] {
        if !failed.is_empty() {
            let there_too = context.forge.failed_checks(&base).await?;
            failed.retain(|check| there_too.iter().all(|other| other.name != check.name));
        }
    }
    if failed.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = failed.iter().map(|check| check.name.as_str()).collect();
    let summary = format!("CI failed on {}: {}.", head.commit.short(), names.join(", "));
    let details = failed.iter().map(|check| {
        format!("### {}\n\n{}\n\n", check.name, shorten(&check.text, MAX_CHECK_CHARS))
    });
    rework(context, ChangeRequestSource::Ci, &summary, &details.collect::<String>()).await.map(Some)
}
