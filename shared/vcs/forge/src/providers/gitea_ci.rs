//! Gitea's Actions, which report as commit statuses, and its rules for pushes.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_formats::pattern;
use serde::Deserialize;

use super::ci_api::{CiApi, plain_run_of};
use super::gitea::GiteaProvider;
use super::models::CommitStatus;
use crate::ci::CiJob;
use crate::http::{RepoClient, url_encoded};
use crate::{CiRun, CiState, ForgeError, Result};

#[derive(Deserialize)]
struct GiteaBranch {
    protected: bool,
    user_can_push: bool,
    required_approvals: u64,
    enable_status_check: bool,
}

#[derive(Deserialize)]
struct GiteaRepository {
    archived: bool,
    permissions: GiteaPermissions,
}

#[derive(Deserialize)]
struct GiteaPermissions {
    push: bool,
}

#[async_trait]
impl CiApi for GiteaProvider {
    fn run_of(&self, commit: &CommitId, status: CommitStatus) -> Option<CiRun> {
        let link = status.target_url.as_deref().unwrap_or_default();
        let page = pattern!(r"/actions/runs/[0-9]+/jobs/[0-9]+$").find(link);
        let job =
            page.map(|page| CiJob::Page { commit: commit.clone(), path: page.as_str().into() });
        let (context, description) = (status.context.clone(), status.description.clone());
        let run = plain_run_of(status)?;
        let names = pattern!(r"^(.*?) / (.+) \((\w+)\)$").captures(&context);
        let Some(names) = names.filter(|_| job.is_some()) else { return Some(run) };
        // Only the description tells these from a failure and a success. It is never translated.
        let state = match description.as_deref() {
            Some("Has been cancelled") => CiState::Stopped,
            Some("Has been skipped") => return None,
            _ => run.state,
        };
        Some(CiRun { name: names[2].into(), state, job, ..run }.in_workflow(&names[1], &names[3]))
    }

    /// Nobody bypasses a rule on Gitea: an account that can push was allowed to by the rule.
    async fn forbids_pushes(&self, api: &RepoClient, branch: &str) -> Result<bool> {
        let rule: GiteaBranch = api.get(&format!("/branches/{}", url_encoded(branch))).await?;
        let wants_pull_requests = rule.required_approvals > 0 || rule.enable_status_check;
        Ok(rule.protected && (!rule.user_can_push || wants_pull_requests))
    }

    /// Gitea lets a reader begin a push, because that is one way to open a pull request.
    async fn require_write_access(&self, api: &RepoClient) -> Result<()> {
        let (repository, slug) = (api.get::<GiteaRepository>("").await?, &api.slug);
        Err(ForgeError::Denied(match repository {
            GiteaRepository { archived: true, .. } => {
                format!("{slug} is archived, so nothing can be pushed to it")
            }
            _ if repository.permissions.push => return Ok(()),
            _ => format!("the account of GITEA_TOKEN may not push to {slug}: give it write access"),
        }))
    }
}
