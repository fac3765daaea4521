//! Reads GitHub's check runs.

use std::cmp::Reverse;

use hedgerow_domain::CommitId;
use serde::Deserialize;

use crate::api::RepoClient;
use crate::hosted::paragraphs;
use crate::{FailedCheck, ForgeError};

const MAX_ANNOTATIONS: usize = 50;

#[derive(Deserialize)]
struct CheckRunPage {
    check_runs: Vec<ApiCheckRun>,
}

#[derive(Deserialize)]
struct ApiCheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: CheckRunOutput,
}

#[derive(Deserialize)]
struct CheckRunOutput {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
    annotations_count: u64,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u32,
    message: Option<String>,
}

pub(super) async fn failed_runs(
    api: &RepoClient,
    commit: &CommitId,
) -> Result<Vec<FailedCheck>, ForgeError> {
    let path = format!("/commits/{commit}/check-runs");
    let mut runs =
        api.list_in(&path, |page: CheckRunPage| page.check_runs).await.map_err(explained)?;
    // GitHub's own "latest" is per suite, and a workflow that is triggered again has a new one.
    runs.sort_by_key(|run| (run.name.clone(), Reverse(run.id)));
    runs.dedup_by(|one, other| one.name == other.name);
    // A run that was cancelled, or waits for approval, says nothing of the code.
    runs.retain(|run| matches!(run.conclusion.as_deref(), Some("failure" | "timed_out")));
    let mut failed = Vec::new();
    for ApiCheckRun { id, name, html_url, output, .. } in runs {
        let path = format!("/check-runs/{id}/annotations?per_page={MAX_ANNOTATIONS}");
        let annotations: Vec<Annotation> =
            if output.annotations_count == 0 { Vec::new() } else { api.get(&path).await? };
        let annotations =
            annotations.into_iter().map(|Annotation { path, start_line, message }| {
                Some(format!("{path}:{start_line}: {}", message?))
            });
        // The long parts come last, as the end is what gets cut.
        let parts = [output.title, html_url].into_iter().chain(annotations);
        failed.push(FailedCheck {
            name,
            text: paragraphs(parts.chain([output.summary, output.text])),
        });
    }
    Ok(failed)
}

/// The permission that the route takes is not among those that a fine-grained token can be given.
fn explained(error: ForgeError) -> ForgeError {
    match error {
        ForgeError::Denied(message)
            if message.contains("not accessible by personal access token") =>
        {
            ForgeError::Denied(
                "GitHub lets no fine-grained token read this repository's check runs: make \
                 GITHUB_TOKEN a classic token, sign in as an App, or set limits.ci_repairs to 0"
                    .to_owned(),
            )
        }
        other => other,
    }
}
