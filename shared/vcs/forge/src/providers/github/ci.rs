//! Combines GitHub's two views of CI, and reads its rules for pushes.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use http::StatusCode;
use serde::Deserialize;

use super::{GitHubProvider, actions, checks};
use crate::http::{RepoClient, url_encoded};
use crate::providers::ci_api::CiApi;
use crate::{CiRun, CiState, ForgeError, Result};

/// The rules that one more ordinary commit cannot break.
const HARMLESS_RULES: [&str; 5] =
    ["creation", "deletion", "non_fast_forward", "required_linear_history", "copilot_code_review"];

#[derive(Deserialize)]
struct GitHubBranch {
    /// Any ruleset makes this true, however little it forbids.
    protected: bool,
    protection: Option<ClassicProtection>,
}

#[derive(Deserialize)]
struct ClassicProtection {
    enabled: Option<bool>,
}

#[derive(Deserialize)]
struct BranchRule {
    #[serde(rename = "type")]
    kind: String,
}

#[async_trait]
impl CiApi for GitHubProvider {
    /// Only Actions knows a job's workflow, and only Checks has other apps' results. Credentials
    /// that can read just one of them still get that one.
    async fn runs(&self, api: &RepoClient, commit: &CommitId) -> Result<Vec<CiRun>> {
        let workflows = match actions::workflow_runs(api, commit).await {
            Err(refusal @ ForgeError::Denied(_)) => {
                return checks::runs(api, commit, |_, _| true).await?.ok_or(refusal);
            }
            workflows => workflows?,
        };
        let others = checks::runs(api, commit, |suite, name| !workflows.accounts_for(suite, name));
        let others = others.await?.unwrap_or_default();
        Ok([workflows.runs, others].concat())
    }

    async fn forbids_pushes(&self, api: &RepoClient, branch: &str) -> Result<bool> {
        let branch = url_encoded(branch);
        let found: GitHubBranch = api.get(&format!("/branches/{branch}")).await?;
        if found.protection.and_then(|classic| classic.enabled).unwrap_or(found.protected) {
            return Ok(true);
        }
        let response = api.read(&format!("/rules/branches/{branch}?per_page=100")).await?;
        match response.status {
            // Older Enterprise Servers have no rulesets, nor have private repositories on the free plan.
            StatusCode::NOT_FOUND => Ok(found.protected),
            StatusCode::FORBIDDEN if response.message().starts_with("Upgrade to GitHub") => {
                Ok(found.protected)
            }
            _ => {
                let rules: Vec<BranchRule> = response.json()?;
                Ok(rules.iter().any(|rule| !HARMLESS_RULES.contains(&rule.kind.as_str())))
            }
        }
    }
}

/// `None` for a job or check run that was skipped.
pub(super) fn state_of(conclusion: Option<&str>) -> Option<CiState> {
    Some(match conclusion {
        None => CiState::Running,
        Some("skipped") => return None,
        Some("success" | "neutral") => CiState::Passed,
        Some("failure" | "timed_out" | "startup_failure") => CiState::Failed,
        Some(_) => CiState::Stopped,
    })
}
