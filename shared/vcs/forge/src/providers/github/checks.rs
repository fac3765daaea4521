//! Reads GitHub's check runs.

use std::cmp::Reverse;

use hedgerow_domain::CommitId;
use octocrab::models::checks::CheckRunOutput;
use octocrab::params::checks::CheckRunAnnotation;
use serde::Deserialize;

use crate::http::RepoClient;
use crate::reconcile::paragraphs;
use crate::{FailedCheck, ForgeError, Result};

const MAX_ANNOTATIONS: usize = 50;

#[derive(Deserialize)]
struct CheckRunPage {
    check_runs: Vec<ApiCheckRun>,
}

/// Not octocrab's `CheckRun`, which also requires each of the run's pull requests to parse.
#[derive(Deserialize)]
struct ApiCheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: CheckRunOutput,
}

pub(super) async fn failed_runs(api: &RepoClient, commit: &CommitId) -> Result<Vec<FailedCheck>> {
    let path = format!("/commits/{commit}/check-runs");
    let mut runs = api
        .list_in(&path, |page: CheckRunPage| page.check_runs)
        .await
        .map_err(explain_fine_grained_token)?;
    // Keep the latest run of each name. GitHub's own "latest" is per suite, and a workflow that is
    // triggered again gets a new suite.
    runs.sort_by_key(|run| (run.name.clone(), Reverse(run.id)));
    runs.dedup_by(|one, other| one.name == other.name);
    // A run that was cancelled, or waits for approval, says nothing of the code.
    runs.retain(|run| matches!(run.conclusion.as_deref(), Some("failure" | "timed_out")));
    let mut failed = Vec::new();
    for ApiCheckRun { id, name, html_url, output, .. } in runs {
        let path = format!("/check-runs/{id}/annotations?per_page={MAX_ANNOTATIONS}");
        let annotations: Vec<CheckRunAnnotation> =
            if output.annotations_count == 0 { Vec::new() } else { api.get(&path).await? };
        let annotations = annotations.into_iter().map(
            |CheckRunAnnotation { path, start_line, message, .. }| {
                Some(format!("{path}:{start_line}: {}", message?))
            },
        );
        // The long parts come last, because the end may be truncated.
        let parts = [output.title, html_url].into_iter().chain(annotations);
        failed.push(FailedCheck {
            name,
            text: paragraphs(parts.chain([output.summary, output.text])),
        });
    }
    Ok(failed)
}

/// Rewords the error for fine-grained tokens, which cannot be given the Checks permission.
fn explain_fine_grained_token(error: ForgeError) -> ForgeError {
    match error {
        ForgeError::Denied(message)
            if message.contains("not accessible by personal access token") =>
        {
            ForgeError::Denied(
                "GitHub does not let a fine-grained token read this repository's check runs: make \
                 GITHUB_TOKEN a classic token, sign in as an App, or set limits.ci_repairs to 0"
                    .to_owned(),
            )
        }
        other => other,
    }
}
