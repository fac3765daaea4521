//! Brings a pull request on a hosted forge to its desired state, and reads its current state.
//!
//! It is written once for every API shaped like GitHub's. Calls that those APIs share are made
//! here, and the rest go through [`ForgeApi`].

mod comments;
mod labels;
mod late_writes;
mod publish;
mod requests;
pub(crate) mod status;
pub(crate) mod text;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_formats::{shorten, strip_control};
use hedgerow_git::{GitCredentials, Remote};

pub use self::late_writes::{DesiredStateSource, LateWriteGuard};
use self::status::is_own_status;
use self::text::has_draft_prefix;
use crate::http::{ApiEndpoint, RepoClient, retry_transient, url_encoded};
use crate::providers::ForgeApi;
use crate::providers::models::{ApiBranch, ApiPull, ApiUser};
use crate::{
    DesiredPullRequest, FailedCheck, Forge, ForgeFactory, MaintainerRequest, OpenPullRequest,
    PublishedPullRequest, PullRequestRef, PullRequestState, Result,
};

const MAX_CHECK_CHARS: usize = 16_000;

pub(crate) fn factory(endpoint: ApiEndpoint, provider: &'static dyn ForgeApi) -> ForgeFactory {
    let endpoint = Arc::new(endpoint);
    Box::new(move |slug, throttle| {
        Arc::new(Reconciler { api: RepoClient::new(endpoint.clone(), slug, throttle), provider })
    })
}

/// The [`Forge`] of one hosted repository.
struct Reconciler {
    api: RepoClient,
    provider: &'static dyn ForgeApi,
}

impl Reconciler {
    async fn login(&self) -> Result<&str> {
        Ok(self.api.endpoint.login.get_or_try_init(|| self.provider.login(&self.api)).await?)
    }

    async fn pull(&self, number: u64) -> Result<ApiPull> {
        self.api.get(&format!("/pulls/{number}")).await
    }

    /// The branch's oldest open pull request, or else its newest one. Those from forks are ignored.
    async fn pull_from(&self, branch: &str, base: &str) -> Result<Option<ApiPull>> {
        let mut pulls = self.provider.pulls_from(&self.api, branch, base).await?;
        pulls.retain(|pull| !pull.is_from_a_fork() && pull.head.branch() == branch);
        pulls.sort_by_key(|pull| pull.number);
        Ok(match pulls.iter().position(ApiPull::is_open) {
            Some(index) => Some(pulls.swap_remove(index)),
            None => pulls.pop(),
        })
    }

    async fn is_writer(&self, user: &ApiUser) -> Result<bool> {
        Ok(user.is_person() && self.provider.can_write(&self.api, &user.login).await?)
    }
}

#[async_trait]
impl Forge for Reconciler {
    async fn remote(&self) -> Result<Remote> {
        let password = self.api.token().await?;
        let credentials = GitCredentials { user: "x-access-token".to_owned(), password };
        Ok(Remote { url: self.api.clone_url(), credentials: Some(credentials) })
    }

    async fn publish(&self, desired: &DesiredPullRequest) -> Result<Option<PublishedPullRequest>> {
        self.ensure(desired).await
    }

    async fn finish_writes(&self) -> bool {
        self.api.finish_writes().await
    }

    async fn restore(&self, desired: &DesiredPullRequest) -> Result<()> {
        retry_transient(|| self.undo_late_writes(desired)).await
    }

    async fn pull_state(&self, pull_ref: &PullRequestRef<'_>) -> Result<PullRequestState> {
        let PullRequestRef { branch, refs, .. } = pull_ref;
        let pull = match pull_ref.number {
            Some(number) => Some(self.pull(number).await?),
            None => self.pull_from(branch, &refs.default_branch).await?,
        };
        match pull {
            Some(pull) => Ok(pull.state()),
            None => crate::providers::plain::state_of_branch(pull_ref).await,
        }
    }

    async fn was_merged(&self, branch: &str, base: &str) -> Result<bool> {
        Ok(self
            .pull_from(branch, base)
            .await?
            .is_some_and(|pull| pull.state() == PullRequestState::Merged))
    }

    async fn open_pulls(&self, branch_prefix: &str) -> Result<Vec<OpenPullRequest>> {
        let mut pulls: Vec<ApiPull> = self.api.list("/pulls?state=open").await?;
        pulls
            .retain(|pull| !pull.is_from_a_fork() && pull.head.branch().starts_with(branch_prefix));
        pulls.sort_by_key(|pull| pull.number);
        // A pull request opened between two page reads makes another appear on both pages.
        pulls.dedup_by_key(|pull| pull.number);
        let mut open = Vec::new();
        for pull in pulls {
            let is_own = pull.user.is(self.login().await?);
            open.push(OpenPullRequest {
                number: pull.number,
                branch: pull.head.branch().to_owned(),
                base: pull.base.branch().to_owned(),
                draft: pull.draft || has_draft_prefix(&pull.title),
                author_can_write: is_own || self.is_writer(&pull.user).await?,
                author: pull.user.login,
                body: pull.body,
            });
        }
        Ok(open)
    }

    async fn requests(&self, number: u64) -> Result<Vec<MaintainerRequest>> {
        self.read_requests(number).await
    }

    async fn failed_checks(&self, commit: &CommitId) -> Result<Vec<FailedCheck>> {
        let mut failed = self.provider.failed_runs(&self.api, commit).await?;
        for status in self.statuses(commit).await? {
            if matches!(&*status.state, "failure" | "error") && !is_own_status(&status.context) {
                let text = paragraphs([status.description, status.target_url]);
                failed.push(FailedCheck { name: status.context, text });
            }
        }
        failed.sort_by(|one, other| one.name.cmp(&other.name));
        failed.dedup_by(|one, other| one.name == other.name);
        for check in &mut failed {
            let text = strip_control(&check.text);
            check.text = shorten(&self.api.endpoint.redactor.redact(&text), MAX_CHECK_CHARS);
        }
        Ok(failed)
    }

    async fn is_protected(&self, branch: &str) -> Result<bool> {
        let found: ApiBranch = self.api.get(&format!("/branches/{}", url_encoded(branch))).await?;
        Ok(found.protected || self.provider.has_rules(&self.api, branch).await?)
    }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> =
        parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    parts.join("\n\n")
}
